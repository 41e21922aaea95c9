"""The change events of Debezium's PostgreSQL connector, as Kafka Connect's JSON converter writes them."""
