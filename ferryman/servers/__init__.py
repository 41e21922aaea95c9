"""Throw-away servers on free loopback ports, for `ferryman dev`, the demo, tests, fault runs and benchmarks."""

from . import maven
from .apache_kafka import ApacheKafka
from .embedded_kafka import EmbeddedKafka
from .errors import NotInstalled, ServerError
from .pgbouncer import PgBouncer
from .ports import free_port
from .postgres import Postgres
from .process import Process
from .proxy import Proxy
from .rabbitmq import RabbitMQ
from .redis import Redis
from .server import Server

__all__ = [
    "ApacheKafka",
    "EmbeddedKafka",
    "NotInstalled",
    "PgBouncer",
    "Postgres",
    "Process",
    "Proxy",
    "RabbitMQ",
    "Redis",
    "Server",
    "ServerError",
    "free_port",
    "maven",
]
