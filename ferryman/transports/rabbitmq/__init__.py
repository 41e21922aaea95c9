"""RabbitMQ, through pika."""

from .broker import RabbitMQ

__all__ = ["RabbitMQ"]
