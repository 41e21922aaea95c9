"""Ferryman connects a PostgreSQL application to Kafka and RabbitMQ, in both directions."""

from ferryman.config.endpoints import Consumer, Producer
from ferryman.config.envelopes import Debezium
from ferryman.config.events import Event, EventHandler, OnChange, OnMessage
from ferryman.config.monitoring import Limits, Retention
from ferryman.config.settings import Settings
from ferryman.config.sources import Lookup, Part, RecordSet, Table
from ferryman.echo import is_incoming, suppress
from ferryman.enqueueing import enqueue, enqueue_async, enqueue_many
from ferryman.errors import Again, FerrymanError, Reject, Wait
from ferryman.flows.results import Fail, Ok, Step
from ferryman.jobs.arrivals import accept
from ferryman.jobs.events import emit, emit_async
from ferryman.jobs.job import Job
from ferryman.messages import Change, Incoming, Outgoing, batch
from ferryman.rules import Rules
from ferryman.rules.mirror.declaration import Mirror
from ferryman.store.connection.database import database
from ferryman.store.messages.models import IncomingMessage, OutgoingMessage
from ferryman.transports.kafka import Kafka
from ferryman.transports.protocol import Broker
from ferryman.transports.rabbitmq import RabbitMQ
from ferryman.transports.webhook import Webhook

__all__ = [
    "Again",
    "Broker",
    "Change",
    "Consumer",
    "Debezium",
    "Event",
    "EventHandler",
    "Fail",
    "FerrymanError",
    "Incoming",
    "IncomingMessage",
    "Job",
    "Kafka",
    "Limits",
    "Lookup",
    "Mirror",
    "Ok",
    "OnChange",
    "OnMessage",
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
    "Step",
    "Table",
    "Wait",
    "Webhook",
    "accept",
    "batch",
    "database",
    "emit",
    "emit_async",
    "enqueue",
    "enqueue_async",
    "enqueue_many",
    "is_incoming",
    "suppress",
]
