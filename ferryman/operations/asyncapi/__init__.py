"""An AsyncAPI 3 document of a deployment: its brokers, topics, headers and schemas."""

from ferryman.operations.asyncapi.document import document

__all__ = ["document"]
