"""The transport for RabbitMQ, built on pika."""

from .broker import RabbitMQ

__all__ = ["RabbitMQ"]
