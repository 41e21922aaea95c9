"""Ferryman connects a PostgreSQL application to Kafka and RabbitMQ."""
