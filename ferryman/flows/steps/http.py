"""The `http` step."""

import gzip
import io
import logging
import ssl
import zlib
from collections.abc import Mapping
from contextlib import closing, suppress
from contextvars import ContextVar
from functools import cache
from typing import Any
from urllib.parse import urlencode

from ferryman import exact_json
from ferryman.errors import Reject, missing_extra
from ferryman.flows import text
from ferryman.flows.definition import seconds
from ferryman.flows.references import as_text
from ferryman.flows.results import Fail, Ok, Step
from ferryman.formats import charsets
from ferryman.transports import retry_after
from ferryman.transports.http_deadline import Deadline

try:
    import httpx
except ImportError:
    raise missing_extra("the http step", "http") from None

MAX_BYTES = 32 * 2**20
MAX_REDIRECTS = 10
_NO_KEEP_ALIVE = httpx.Limits(max_keepalive_connections=0)
_JSON = ("/json", "+json")
_TEXTS = (*_JSON, "/xml", "+xml", "/x-www-form-urlencoded")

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
    form: Mapping[str, Any] | None = None,
    timeout: Any = 30,
    max_bytes: int = MAX_BYTES,
) -> Ok | Fail:
    """Send a request, and return the answer's `status`, `headers`, `body` and, if it is JSON, `json`.

    Args:
        step: The step, whose idempotency key is sent with every method but GET and HEAD.
        url: The address.
        method: By default GET, or POST if there is a body.
        headers: The request's headers. They do not follow a redirect to another host.
        query: Parameters to add to the address.
        body: The body, as text or bytes.
        json: A value to send as JSON.
        form: Fields to send URL-encoded.
        timeout: The time limit of the whole exchange, with its redirects.
        max_bytes: The limit on the answer's body, before and after it is unpacked.
    """
    if not isinstance(url, str) or not url.lower().startswith(("http://", "https://")):
        raise Reject(f"url: must start with http:// or https://, and is {str(url)[:100]!r}")
    if not isinstance(body, str | bytes | None) or sum(it is not None for it in (body, json, form)) > 1:
        raise Reject("give only one of body:, as text or bytes, json: and form:")
    own = {name: as_text(value) for name, value in (headers or {}).items()}
    for name, value in own.items():
        if not value.isprintable() or not value.isascii():
            raise Reject(f"the header {name} has a line break, or another character that a header cannot hold")
    content_type = httpx.Headers(own).get("content-type")
    usual = {"Accept-Encoding": "identity"}
    if json is not None:
        body, usual["Content-Type"] = exact_json.encode(text.with_strings(json)).decode(), "application/json"
    if form is not None:
        body, usual["Content-Type"] = _form(form, content_type), "application/x-www-form-urlencoded"
    method = (method or ("GET" if body is None else "POST")).upper()
    usual |= {} if method in ("GET", "HEAD") else {"Idempotency-Key": step.idempotency_key}
    limit = seconds(timeout)
    too_slow = Fail(f"no whole answer came within {limit:g} s", "timeout")
    token, deadline = _in_step.set(True), Deadline(limit)
    try:
        # Each call has its own client, so that no run sends another's cookies.
        with httpx.Client(verify=_trust(), headers=usual, limits=_NO_KEEP_ALIVE) as client, deadline:
            address = httpx.URL(url)
            if query:
                address = address.copy_merge_params({name: as_text(value) for name, value in query.items()})
            request = client.build_request(method, address, headers=own, content=text.encoded(body, content_type))
            result = _exchange(client, request, list(own), deadline, max_bytes)
        return too_slow if deadline.passed else result
    except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.LocalProtocolError) as error:
        raise Reject(f"the request cannot be made: {error}") from None
    except httpx.HTTPError as error:
        is_late = deadline.passed or isinstance(error, httpx.TimeoutException)
        return too_slow if is_late else Fail(f"{httpx.URL(url).host}: {error}", "unreachable")
    finally:
        _in_step.reset(token)


def _form(fields: Mapping[str, Any], content_type: str | None) -> str:
    """Return a form's body. A list repeats its field, and a null leaves it out."""
    pairs = [(name, it) for name, value in fields.items() for it in (value if isinstance(value, list) else [value])]
    spelt = [(name, as_text(value)) for name, value in pairs if value is not None]
    return urlencode([(charsets.encode(name, content_type), charsets.encode(it, content_type)) for name, it in spelt])


def _exchange(
    client: httpx.Client, request: httpx.Request, own: list[str], deadline: Deadline, max_bytes: int
) -> Ok | Fail:
    """Send the request, follow the redirects that do not drop it, and return the last answer."""
    for _ in range(MAX_REDIRECTS + 1):
        request.extensions = deadline.extensions
        with closing(client.send(request, stream=True)) as response:
            following = response.next_request
            # Only 303 says that the request was carried out. A GET after 301 or 302 would pass for its success.
            if following is None or (following.method != request.method and response.status_code != 303):
                return _read(response, max_bytes)
        before, request = request.url, following
        if (before.scheme, before.netloc) != (request.url.scheme, request.url.netloc):
            # Any of the flow's own headers may be a secret, and was meant for the first host alone.
            for name in own:
                if name.lower() not in ("accept", "content-type", "host"):
                    request.headers.pop(name, None)
    return Fail(f"more than {MAX_REDIRECTS} redirects", "redirects")


def _read(response: httpx.Response, max_bytes: int) -> Ok | Fail:
    """Read an answer within the size limit. Return `Ok` for a status of 2xx, and otherwise `Fail`."""
    too_large = Fail(f"the answer is over the limit of {max_bytes} bytes; raise max_bytes:", "too-large")
    raw = bytearray()
    for chunk in response.iter_raw():
        raw += chunk
        if len(raw) > max_bytes:
            return too_large
    body = bytes(raw)
    try:
        for coding in reversed(response.headers.get_list("content-encoding", split_commas=True)) if body else ():
            if len(body := _unpacked(body, coding.lower(), max_bytes + 1)) > max_bytes:
                return too_large
    except (OSError, EOFError, zlib.error) as error:
        return Fail(f"the answer cannot be unpacked: {error}", "encoding")
    value: dict[str, Any] = {"status": response.status_code, "headers": dict(response.headers), "body": body}
    content_type = response.headers.get("content-type", "")
    kind, charset = content_type.partition(";")[0].strip().lower(), charsets.charset_of(content_type)
    if kind.startswith("text/") or kind.endswith(_TEXTS):
        value["body"] = text.marked(body, charset)
    if kind.endswith(_JSON):
        with suppress(Reject):
            value["json"] = exact_json.parse(charsets.as_declared(body, content_type))
    if response.is_success:
        return Ok(value, response.status_code)
    cause = f"HTTP {response.status_code} {response.reason_phrase}"
    if response.next_request:
        cause += f": the {response.request.method} was sent on to {response.next_request.url}; send it there"
    wait = retry_after.seconds(response.headers.get("retry-after"))
    return Fail(value | {"error": cause}, response.status_code, retry_after=wait)


def _unpacked(body: bytes, coding: str, limit: int) -> bytes:
    """Return at most `limit` bytes of the unpacked body. httpx would inflate a chunk whole, however large."""
    if coding in ("gzip", "x-gzip"):
        return gzip.GzipFile(fileobj=io.BytesIO(body)).read(limit)
    if coding in ("br", "compress", "deflate", "zstd"):
        raise OSError(f"it is packed with {coding}, and only gzip is read")
    return body
