"""Throw-away servers on free loopback ports, for `ferryman dev` and `ferryman.testing`."""

from .errors import NotInstalled, ServerError
from .postgres import Postgres

__all__ = ["NotInstalled", "Postgres", "ServerError"]
