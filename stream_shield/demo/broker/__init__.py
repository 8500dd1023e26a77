"""A real Apache Kafka on loopback."""
