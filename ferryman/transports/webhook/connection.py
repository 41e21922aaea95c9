"""A persistent HTTP connection to a webhook's receiver."""

import socket
import ssl
from contextlib import closing, suppress
from functools import cache
from typing import Any, NamedTuple
from urllib.request import getproxies, proxy_bypass

import httpx

from ferryman.errors import FerrymanError
from ferryman.transports.http_deadline import Interrupter

from .requests import Request

ANSWER_BYTES = 64 * 1024
"""How much of a response is read. After a longer one, the connection is closed."""


class Answer(NamedTuple):
    status: int
    phrase: str
    retry_after: str | None
    body: bytes


@cache
def _trust() -> ssl.SSLContext:
    return httpx.create_ssl_context()


def _proxy(origin: str) -> str | None:
    url, proxies = httpx.URL(origin), getproxies()
    return None if proxy_bypass(url.host) else proxies.get(url.scheme) or proxies.get("all")


class HttpConnection:
    """Sends one request at a time, and connects again when it has to.

    It uses httpx's transport without a client. A client would keep cookies and log each URL, which may hold a token.

    Args:
        origin: The receiver's scheme, host and port.
        timeout: Seconds for each step of a request. `abort` enforces a limit on the whole.
    """

    def __init__(self, origin: str, timeout: float) -> None:
        self._transport = httpx.HTTPTransport(verify=_trust(), proxy=_proxy(origin))
        self._interrupter = Interrupter()
        self._extensions = {"timeout": httpx.Timeout(timeout).as_dict(), "trace": self._interrupter.trace}

    def send(self, request: Request) -> Answer:
        """Return the receiver's answer, or raise one of httpx's errors if none came."""
        headers: Any = request.headers  # httpx takes text and bytes side by side, although its hints do not say so
        outgoing = httpx.Request(
            request.method, request.url, headers=headers, content=request.body, extensions=self._extensions
        )
        body = b""
        # The status decides, so a body that breaks off is no error.
        with closing(self._transport.handle_request(outgoing)) as response, suppress(httpx.HTTPError):
            for chunk in response.iter_raw():
                body += chunk
                if len(body) > ANSWER_BYTES:
                    break
        if response.is_success:
            return Answer(response.status_code, "", None, b"")
        return Answer(response.status_code, response.reason_phrase, response.headers.get("retry-after"), body)

    def abort(self) -> None:
        """End the request that another thread has under way, however slowly its answer trickles in."""
        self._interrupter.interrupt()

    def close(self) -> None:
        self._transport.close()


def try_connecting(origin: str, timeout: float) -> None:
    """Raise unless the receiver, or its proxy, takes a connection and has a good certificate. No request is sent."""
    url = httpx.URL(_proxy(origin) or origin)
    secure = url.scheme == "https"
    try:
        with socket.create_connection((url.host, url.port or (443 if secure else 80)), timeout) as plain:
            if secure:
                _trust().wrap_socket(plain, server_hostname=url.host).close()
    except OSError as error:
        raise FerrymanError(f"cannot connect to {url.netloc.decode()}: {error}") from None
