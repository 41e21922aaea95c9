"""Turning a message into an HTTP request: CloudEvents in binary mode, with a Standard Webhooks signature."""

import base64
import hmac
import re
import string
import time
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

from ferryman.errors import FerrymanError, Reject, suggestion
from ferryman.masking import is_secret, secrets_in
from ferryman.messages import to_bytes
from ferryman.transports.protocol import Envelope

_METHODS = ("POST", "PUT", "PATCH")
_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_CONTROL_CHARACTER = re.compile(rb"[\x00-\x08\x0a-\x1f\x7f]")
# These describe the connection or frame the body, so a wrong one would corrupt the request.
_FRAMING = frozenset(
    ("connection", "content-length", "expect", "host", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade")
)
_OURS = frozenset(
    (
        *("ce-specversion", "ce-id", "ce-source", "ce-type", "ce-time", "ce-sequence", "ce-subject"),
        *("ce-fmtopic", "ce-fmstate", "ce-fmtombstone", "webhook-id", "webhook-timestamp", "webhook-signature"),
    )
)
_CLOUDEVENTS_SAFE = string.punctuation.replace('"', "").replace("%", "")
_SHORTEST_TOKEN = 12
"""A part of the URL that is at least this long may be a token, and is masked in the receiver's answers."""


class Request(NamedTuple):
    method: str
    url: str
    headers: list[tuple[str, str | bytes]]
    body: bytes


class WebhookTarget:
    """Builds the requests of one webhook. It takes and checks the arguments of `Webhook`."""

    def __init__(
        self,
        url: str,
        secret: str | Sequence[str] | None,
        headers: Mapping[str, str],
        method: str,
        tombstone_method: str | None,
    ) -> None:
        self.origin, self._path, login = _split(url)
        self.method = _method("method", method, _METHODS)
        usual = "DELETE" if "{key}" in self._path else method
        self.tombstone_method = _method("tombstone_method", tombstone_method or usual, (*_METHODS, "DELETE"))
        secrets = [] if secret is None else list(secret) if isinstance(secret, list | tuple) else [secret]
        self._keys = [_signing_key(it) for it in secrets]
        self.signs = bool(self._keys)
        self.header_names = list(headers)
        self._headers: dict[str, str | bytes] = {"user-agent": "Ferryman", "accept-encoding": "identity"}
        if login:
            self._headers["authorization"] = "Basic " + base64.b64encode(login.encode()).decode()
        self._headers |= _configured(headers)
        tokens = [part for part in re.split(r"[/?&=]", self._path) if len(part) >= _SHORTEST_TOKEN]
        values = [it for name, it in self._headers.items() if is_secret(name) or name.startswith("x-")]
        self.secrets = set(secrets_in([*secrets, *values, *tokens, login.partition(":")[2]], secret=True))
        """What must be masked if the receiver repeats it in an answer."""

    def request(self, envelope: Envelope, source: str) -> Request:
        """Return the request for a message, signed as of now. Raises `Reject` if HTTP cannot carry the message."""
        body = envelope.body or b""
        message_id = _attribute(envelope.id)
        headers: dict[str, str | bytes] = {
            "ce-specversion": "1.0",
            "ce-id": message_id,
            "ce-source": source,
            "ce-type": _recurring_attribute(envelope.type),
            "ce-time": envelope.time,
            "ce-sequence": f"{envelope.sequence:020d}",
            "ce-fmtopic": _recurring_attribute(envelope.topic),
            "webhook-id": message_id,
            "webhook-timestamp": (now := str(int(time.time()))),
        }
        if envelope.key:
            headers["ce-subject"] = _attribute(envelope.key)
        if envelope.state:
            headers["ce-fmstate"] = envelope.producer
        if envelope.body is None:
            headers["ce-fmtombstone"] = "true"
        elif envelope.content_type:
            headers["content-type"] = _value("content-type", envelope.content_type)
        if envelope.reply_to is not None:
            headers["ce-replyto"] = _attribute(to_bytes(envelope.reply_to))
        if envelope.correlation_id is not None:
            headers["ce-correlationid"] = _attribute(to_bytes(envelope.correlation_id))
        if self._keys:
            signed = f"{message_id}.{now}.".encode() + body
            signatures = (base64.b64encode(hmac.digest(key, signed, "sha256")) for key in self._keys)
            headers["webhook-signature"] = b" ".join(b"v1," + signature for signature in signatures)
        headers |= self._headers
        pairs = list(headers.items())
        for name, value in envelope.headers:
            if (lower := name.lower()) in _FRAMING:
                raise Reject(f"a message cannot set the header {name!r}")
            if lower not in headers and lower not in _OURS:
                pairs.append((name, _value(name, value or b"")))
        method = self.tombstone_method if envelope.body is None else self.method
        return Request(
            method, self.origin + _PLACEHOLDER.sub(lambda it: _fill(it[1], envelope), self._path), pairs, body
        )


def _split(url: str) -> tuple[str, str, str]:
    """Return the URL's origin, its path and query, and its `user:password`. An error never repeats the URL."""
    try:
        parts = urlsplit(url.strip())
        is_sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except (AttributeError, ValueError):
        is_sound = False
    if not is_sound:
        raise FerrymanError("Webhook: the URL must be like https://host:port/path")
    if "{" in parts.netloc:
        raise FerrymanError("Webhook: {topic} and {key} may stand in the URL's path and query, but not in its host")
    if parts.fragment:
        raise FerrymanError("Webhook: what follows # in a URL is never sent; write the character as %23")
    path = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    for name in _PLACEHOLDER.findall(path):
        if name not in ("topic", "key"):
            hint = suggestion(name, ("topic", "key"))
            raise FerrymanError(f"Webhook: the URL can hold {{topic}} and {{key}}, but no other placeholder{hint}")
    user, _, host = parts.netloc.rpartition("@")
    login = user and f"{unquote(parts.username or '')}:{unquote(parts.password or '')}"
    return f"{parts.scheme}://{host}", path, login


def _fill(name: str, envelope: Envelope) -> str:
    """Return the percent-encoded value of `{topic}` or `{key}` for a message."""
    value = envelope.key if name == "key" else envelope.topic.encode()
    if value is None:
        raise Reject("the webhook's URL holds {key}, and the message has no key")
    # These would name the whole collection or its parent, which a tombstone would then delete.
    if value in (b"", b".", b".."):
        raise Reject(f'the {name} "{value.decode()}" cannot stand in a URL')
    return quote(value, safe="")


def _method(option: str, method: str, allowed: Sequence[str]) -> str:
    if not isinstance(method, str) or method.upper() not in allowed:
        raise FerrymanError(f"Webhook: {option} is {method!r}; use one of {', '.join(allowed)}")
    return method.upper()


def _signing_key(secret: object) -> bytes:
    try:
        # A secret may come without its padding, and surplus padding does no harm.
        key = isinstance(secret, str) and base64.b64decode(secret.strip().removeprefix("whsec_") + "==")
    except ValueError:
        key = False
    if not key:
        raise FerrymanError('Webhook: the secret must be "whsec_" and then Base64, as from `openssl rand -base64 32`')
    return key


def _configured(headers: Mapping[str, str]) -> dict[str, str | bytes]:
    """Check the headers that the settings give, and return them by their lower-case names."""
    checked: dict[str, str | bytes] = {}
    for name, value in headers.items():
        if not isinstance(name, str) or not isinstance(value, str):
            raise FerrymanError(f"Webhook: the header {name!r} must be text, not {type(value).__name__}")
        if name.lower() in (_FRAMING - {"host"}) | _OURS:
            raise FerrymanError(f"Webhook: Ferryman sets the header {name!r} itself")
        try:
            checked[name.lower()] = _value(name, value.strip())
        except Reject as error:
            raise FerrymanError(f"Webhook: {error}") from None
    return checked


def _value(name: str, value: str | bytes) -> bytes:
    if not _HEADER_NAME.fullmatch(name):
        raise Reject(f"{name[:100]!r} cannot be the name of an HTTP header")
    encoded = to_bytes(value) if isinstance(value, str) else value
    if _CONTROL_CHARACTER.search(encoded):
        raise Reject(f"the header {name!r} has a line break, or another character that HTTP cannot carry")
    return encoded.strip(b" \t")


def _attribute(value: str | bytes) -> str:
    return quote(value, _CLOUDEVENTS_SAFE)


_recurring_attribute = lru_cache(256)(_attribute)
