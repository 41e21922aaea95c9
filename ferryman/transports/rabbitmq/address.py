"""Where a RabbitMQ is, and how to connect to it."""

import re
import ssl
from dataclasses import dataclass
from typing import Any

from ferryman.errors import FerrymanError, missing_extra
from ferryman.masking import masked

_FORM = "amqp://user:password@host:port/vhost (or amqps://), with / ? # @ in the password percent-encoded"
_URL = re.compile(r"amqps?://([^/?#]*@)?([\w.-]+|\[[0-9a-f:.]+\])(:\d{1,5})?(/[^/?#@]*)?(\?.*)?", re.IGNORECASE)


@dataclass(frozen=True, repr=False)
class Address:
    """A RabbitMQ URL with its heartbeat and TLS settings, checked when it is made."""

    url: str
    heartbeat: int | None
    tls: ssl.SSLContext | None
    ca_file: str | None
    cert_file: str | None
    key_file: str | None

    def __post_init__(self) -> None:
        if not _URL.fullmatch(self.url):
            raise FerrymanError(f"RabbitMQ: the address must be {_FORM}")
        if (self.tls or self.ca_file or self.cert_file) and not self.url.lower().startswith("amqps:"):
            raise FerrymanError("RabbitMQ: TLS settings are given, so the address must begin with amqps://")

    def __str__(self) -> str:
        """Return the URL without the password, and without the query, which may hold a key's password."""
        return masked(self.url.partition("?")[0])

    def parameters(self) -> Any:
        """Return pika's connection parameters. Raise if pika is missing or a certificate cannot be read."""
        try:
            import pika
        except ImportError:
            raise missing_extra("RabbitMQ", "rabbitmq") from None
        try:
            parameters = pika.URLParameters(self.url)
        except (ValueError, TypeError, SyntaxError, OSError):
            raise FerrymanError(f"RabbitMQ: pika does not accept the port or the query of {self}") from None
        if self.heartbeat is not None or parameters.heartbeat is None:
            parameters.heartbeat = 5 if self.heartbeat is None else self.heartbeat
        # Beyond this pika drops the connection, and one large message would stop its queue for good.
        parameters.max_inbound_message_body_size = parameters.MAX_INBOUND_MESSAGE_BODY_SIZE_LIMIT
        if self.tls or self.ca_file or self.cert_file:
            parameters.ssl_options = pika.SSLOptions(self.tls or self._context(), parameters.host)
        return parameters

    def _context(self) -> ssl.SSLContext:
        reading = self.ca_file
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
            if self.cert_file:
                reading = " or ".join(filter(None, (self.cert_file, self.key_file)))
                # With no password given, OpenSSL would ask for one at the terminal.
                context.load_cert_chain(self.cert_file, self.key_file, password="")
        except OSError as error:
            raise FerrymanError(f"RabbitMQ: {reading} cannot be used for TLS: {error}") from None
        return context
