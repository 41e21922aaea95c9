"""Throw-away servers for tests, fault runs and benchmarks: those of `ferryman dev`, and the real ones beside them."""

from ferryman.dev.embedded_kafka import EmbeddedKafka
from ferryman.dev.errors import NotInstalled, ServerError
from ferryman.dev.ports import free_port
from ferryman.dev.postgres import Postgres
from ferryman.dev.process import Process
from ferryman.dev.proxy import Proxy
from ferryman.dev.rabbitmq import RabbitMQServer
from ferryman.dev.redis import Redis
from ferryman.dev.server import Server

from . import maven
from .apache_kafka import ApacheKafka
from .pgbouncer import PgBouncer

__all__ = [
    "ApacheKafka",
    "EmbeddedKafka",
    "NotInstalled",
    "PgBouncer",
    "Postgres",
    "Process",
    "Proxy",
    "RabbitMQServer",
    "Redis",
    "Server",
    "ServerError",
    "free_port",
    "maven",
]
