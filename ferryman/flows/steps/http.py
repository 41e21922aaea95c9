"""The `http` step."""

import gzip
import io
import logging
import ssl
import time
import zlib
from collections.abc import Mapping
from contextlib import closing, suppress
from contextvars import ContextVar
from functools import cache
from typing import Any

from ferryman import exact_json
from ferryman.errors import Reject, missing_extra
from ferryman.flows.definition import seconds
from ferryman.flows.references import as_text
from ferryman.flows.results import Fail, Ok, Step

try:
    import httpx
except ImportError:
    raise missing_extra("the http step", "http") from None

MAX_BYTES = 32 * 2**20
MAX_REDIRECTS = 10

# httpx logs each URL, and a URL may hold a token.
_in_step = ContextVar("ferryman_http", default=False)
logging.getLogger("httpx").addFilter(lambda record: not _in_step.get())


@cache
def _trust() -> ssl.SSLContext:
    return httpx.create_ssl_context()


def http(
    step: Step,
    /,
    url: str,
    method: str | None = None,
    headers: Mapping[str, Any] | None = None,
    query: Mapping[str, Any] | None = None,
    body: str | bytes | None = None,
    json: Any = None,
    timeout: Any = 30,
    max_bytes: int = MAX_BYTES,
) -> Ok | Fail:
    """The `status`, `headers` and `body`, and `json` if the answer says that it is. The code is the status."""
    if not isinstance(url, str) or not url.lower().startswith(("http://", "https://")):
        raise Reject(f"url: must start with http:// or https://, and is {str(url)[:100]!r}")
    if not isinstance(body, str | bytes | None) or (body is not None and json is not None):
        raise Reject("give either body:, as text or bytes, or json:")
    body = body if json is None else exact_json.encode(json)
    method = (method or ("GET" if body is None else "POST")).upper()
    usual = {"Accept-Encoding": "identity"}
    usual |= {} if method in ("GET", "HEAD") else {"Idempotency-Key": step.idempotency_key}
    usual |= {} if json is None else {"Content-Type": "application/json"}
    own = {name: as_text(value) for name, value in (headers or {}).items()}
    for name, value in own.items():
        if not value.isprintable() or not value.isascii():
            raise Reject(f"the header {name} has a line break, or another character that a header cannot hold")
    limit = seconds(timeout)
    token = _in_step.set(True)
    try:
        # A client of its own, so that no run sends another's cookies.
        with httpx.Client(verify=_trust(), timeout=limit, headers=usual) as client:
            address = httpx.URL(url)
            if query:
                address = address.copy_merge_params({name: as_text(value) for name, value in query.items()})
            request = client.build_request(method, address, headers=own, content=body)
            return _exchange(client, request, list(own), time.monotonic() + limit, max_bytes)
    except httpx.TimeoutException:
        return Fail(f"no whole answer came within {limit:g} s", "timeout")
    except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.LocalProtocolError) as error:
        raise Reject(f"the request cannot be made: {error}") from None
    except httpx.HTTPError as error:
        return Fail(f"{httpx.URL(url).host}: {error}", "unreachable")
    finally:
        _in_step.reset(token)


def _exchange(client: httpx.Client, request: httpx.Request, own: list[str], until: float, max_bytes: int) -> Ok | Fail:
    for _ in range(MAX_REDIRECTS + 1):
        with closing(client.send(request, stream=True)) as response:
            if response.next_request is None:
                return _read(response, until, max_bytes)
        before, request = request.url, response.next_request
        if (before.scheme, before.netloc) != (request.url.scheme, request.url.netloc):
            # Any of the flow's own headers may be a secret, and was meant for the first host alone.
            for name in own:
                if name.lower() not in ("accept", "content-type", "host"):
                    request.headers.pop(name, None)
    return Fail(f"more than {MAX_REDIRECTS} redirects", "redirects")


def _read(response: httpx.Response, until: float, max_bytes: int) -> Ok | Fail:
    too_large = Fail(f"the answer is over the limit of {max_bytes} bytes; raise max_bytes:", "too-large")
    raw = bytearray()
    for chunk in response.iter_raw():
        raw += chunk
        if len(raw) > max_bytes:
            return too_large
        if time.monotonic() > until:
            raise httpx.ReadTimeout("the answer is too slow")
    body = bytes(raw)
    try:
        for coding in reversed(response.headers.get_list("content-encoding", split_commas=True)) if body else ():
            if len(body := _unpacked(body, coding.lower(), max_bytes + 1)) > max_bytes:
                return too_large
    except (OSError, EOFError, zlib.error) as error:
        return Fail(f"the answer cannot be unpacked: {error}", "encoding")
    value: dict[str, Any] = {"status": response.status_code, "headers": dict(response.headers), "body": body}
    if response.headers.get("content-type", "").partition(";")[0].strip().lower().endswith(("/json", "+json")):
        with suppress(Reject):
            value["json"] = exact_json.parse(value["body"])
    if response.is_success:
        return Ok(value, response.status_code)
    return Fail(value | {"error": f"HTTP {response.status_code} {response.reason_phrase}"}, response.status_code)


def _unpacked(body: bytes, coding: str, limit: int) -> bytes:
    """At most `limit` bytes. httpx would inflate a chunk whole, however large it grows."""
    if coding in ("gzip", "x-gzip"):
        return gzip.GzipFile(fileobj=io.BytesIO(body)).read(limit)
    if coding in ("br", "compress", "deflate", "zstd"):
        raise OSError(f"it is packed with {coding}, and only gzip is read")
    return body
