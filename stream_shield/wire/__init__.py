"""How messages are framed: Avro, JSON and the Schema Registry."""
