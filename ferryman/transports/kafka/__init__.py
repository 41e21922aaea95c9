"""The transport for Apache Kafka, built on librdkafka."""

from .broker import Kafka

__all__ = ["Kafka"]
