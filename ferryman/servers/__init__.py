"""Throw-away servers on free loopback ports, for `ferryman dev`, the demo, tests, fault runs and benchmarks."""

from . import maven
from .apache_kafka import ApacheKafka
from .embedded_kafka import EmbeddedKafka
from .errors import NotInstalled, ServerError
from .ports import free_port
from .postgres import Postgres
from .process import Process
from .proxy import Proxy
from .redis import Redis
from .server import Server

__all__ = [
    "ApacheKafka",
    "EmbeddedKafka",
    "NotInstalled",
    "Postgres",
    "Process",
    "Proxy",
    "Redis",
    "Server",
    "ServerError",
    "free_port",
    "maven",
]
