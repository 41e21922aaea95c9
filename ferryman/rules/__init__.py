"""Conversion rules: YAML files that map tables to documents, in both directions."""

from ferryman.rules.declaration import Rules

__all__ = ["Rules"]
