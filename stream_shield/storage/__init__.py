"""What the shield stores on Kafka: state records, journal pages, and their migration from older formats."""
