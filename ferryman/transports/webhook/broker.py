"""The `Webhook` class, with which the settings declare an HTTP endpoint."""

from collections.abc import Mapping, Sequence
from importlib.util import find_spec

from ferryman.errors import FerrymanError, missing_extra
from ferryman.findings import Finding
from ferryman.masking import MASK
from ferryman.transports.protocol import Broker, Sender, Topology

from .requests import WebhookTarget


class Webhook(Broker):
    """An HTTP endpoint that producers send to as they would to a broker. It needs the `http` extra.

    Different keys are sent in parallel, and the messages of one key in order.

    Args:
        url: The address. Its path and query may hold `{topic}` and `{key}`, which are filled in percent-encoded.
        secret: The Standard Webhooks secret (`whsec_...`) to sign with. Give several while you rotate it.
        headers: Headers for every request, such as `Authorization`.
        method: `POST`, `PUT` or `PATCH`.
        concurrency: The most requests that one worker process has under way at a time.
        rate: The most requests a second, across all worker processes. By default there is no limit.
        timeout: Seconds for one whole request, from connecting to the end of the answer.
        tombstone_method: The method for a deletion. By default it is `DELETE` if the URL holds `{key}`, and
            otherwise `method`.
    """

    throttled = True

    def __init__(
        self,
        url: str,
        secret: str | Sequence[str] | None = None,
        headers: Mapping[str, str] | None = None,
        method: str = "POST",
        concurrency: int = 8,
        rate: float | None = None,
        *,
        timeout: float = 10,
        tombstone_method: str | None = None,
    ) -> None:
        if not isinstance(concurrency, int) or not 1 <= concurrency <= 256:
            raise FerrymanError(f"Webhook: concurrency is {concurrency!r}; use a whole number from 1 to 256")
        if rate is not None and not (isinstance(rate, int | float) and 0.001 <= rate <= 10**6):
            raise FerrymanError(f"Webhook: rate is {rate!r}; use requests a second, from 0.001 to 1000000")
        if not (isinstance(timeout, int | float) and 0 < timeout <= 300):
            raise FerrymanError(f"Webhook: timeout is {timeout!r}; use seconds, up to 300")
        self._target = WebhookTarget(url, secret, headers or {}, method, tombstone_method)
        self._concurrency, self._timeout, self.rate = concurrency, timeout, rate

    def __repr__(self) -> str:
        return f"Webhook({self.describe()!r})"

    def describe(self) -> dict[str, str]:
        # Many services put their token in the path, so only the origin is shown.
        target = self._target
        shown = {
            "kind": "Webhook",
            "url": f"{target.origin}/{MASK}",
            "method": target.method,
            "tombstone_method": target.tombstone_method,
            "secret": MASK if target.signs else None,
            "headers": ", ".join(f"{name}: {MASK}" for name in target.header_names),
            "concurrency": self._concurrency,
            "rate": self.rate,
            "timeout": self._timeout,
        }
        return {name: str(value) for name, value in shown.items() if value}

    def sender(self, source: str, max_body: int) -> Sender:
        _require_httpx()
        from .sender import WebhookSender

        return WebhookSender(self._target, source, self._concurrency, self.rate, self._timeout)

    def check(self, name: str, topology: Topology) -> list[Finding]:
        try:
            _require_httpx()
            from .connection import try_connecting

            try_connecting(self._target.origin, min(self._timeout, 5))
        except FerrymanError as error:
            return [Finding(f'broker "{name}"', str(error))]
        return []


def _require_httpx() -> None:
    if not find_spec("httpx"):
        raise missing_extra("Webhook", "http")
