"""The webhook transport, which sends each message as an HTTP request."""

from .broker import Webhook

__all__ = ["Webhook"]
