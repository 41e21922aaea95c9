"""Ferryman connects a PostgreSQL application to Kafka and RabbitMQ, in both directions."""

from ferryman.config.endpoints import Consumer, Producer
from ferryman.config.monitoring import Limits, Retention
from ferryman.config.settings import Settings
from ferryman.config.sources import Part, RecordSet, Table
from ferryman.echo import is_incoming, suppress
from ferryman.enqueueing import enqueue, enqueue_many
from ferryman.errors import FerrymanError, Reject, Wait
from ferryman.formats import Rules
from ferryman.messages import Change, Incoming, Outgoing, batch
from ferryman.store.database import database
from ferryman.store.models import IncomingMessage, OutgoingMessage
from ferryman.transports.kafka import Kafka
from ferryman.transports.rabbitmq import RabbitMQ

__all__ = [
    "Change",
    "Consumer",
    "FerrymanError",
    "Incoming",
    "IncomingMessage",
    "Kafka",
    "Limits",
    "Outgoing",
    "OutgoingMessage",
    "Part",
    "Producer",
    "RabbitMQ",
    "RecordSet",
    "Reject",
    "Retention",
    "Rules",
    "Settings",
    "Table",
    "Wait",
    "batch",
    "database",
    "enqueue",
    "enqueue_many",
    "is_incoming",
    "suppress",
]
