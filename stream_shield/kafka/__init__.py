"""Kafka for every layer above: settings, connections, topics, readers and publishers."""
