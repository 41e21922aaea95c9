"""Apache Kafka, through librdkafka."""

from .broker import Kafka

__all__ = ["Kafka"]
