"""JSON, XML, conversion rules and contracts."""

from ferryman.formats.rules import Rules

__all__ = ["Rules"]
