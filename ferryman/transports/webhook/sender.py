"""Sending a batch to a webhook: keys in parallel, and each key's messages one after another."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from queue import LifoQueue

import httpx

from ferryman.errors import Reject
from ferryman.masking import Masker
from ferryman.transports import retry_after
from ferryman.transports.protocol import Deferral, Envelope, Report

from .backoff import ReceiverBackoff
from .connection import Answer, HttpConnection
from .requests import Request, WebhookTarget

TURN_SECONDS = 2.0
"""A batch begins no request after this long, so that its outcomes are recorded and other lanes get their turn."""
GRACE_SECONDS = 2.5
"""How long requests under way may go on once the worker is to stop."""
LONGEST_RETRY_AFTER_SECONDS = 3600.0
SHOWN_CHARACTERS = 500
_RECEIVER_OUTAGES = (401, 429)
_POSSIBLE_OUTAGES = (502, 503, 504)
"""These may also be about one message."""
_ALREADY_GONE = (404, 410)


@dataclass
class _Batch:
    envelopes: Sequence[Envelope]
    chains: deque[list[int]]
    """For each key that no thread has taken up yet, the indexes of its messages."""
    report: Report
    may_go_on: Callable[[], bool]
    ends_at: float | None = None
    under_way: dict[HttpConnection, float] = field(default_factory=dict)
    """When each connection's request began."""


class WebhookSender:
    """Sends requests over up to `concurrency` persistent connections, which the batches of a process share."""

    def __init__(
        self, target: WebhookTarget, source: str, concurrency: int, rate: float | None, timeout: float
    ) -> None:
        self._target, self._source, self._concurrency, self._timeout = target, source, concurrency, timeout
        self._spacing = 1 / rate if rate else 0.0
        self._next_request_at = 0.0
        self._lock = threading.Lock()
        self._probing = threading.Lock()
        self._backoff = ReceiverBackoff()
        self._masker = Masker()
        self._masker.secrets |= target.secrets
        self._threads = ThreadPoolExecutor(concurrency, "ferryman-webhook")
        self._connections: LifoQueue[HttpConnection] = LifoQueue()
        for _ in range(concurrency):
            self._connections.put(HttpConnection(target.origin, timeout))

    def send(self, envelopes: Sequence[Envelope], may_go_on: Callable[[], bool]) -> Report:
        count = len(envelopes)
        report = Report([-1] * count, [-1] * count, unsent=set(range(count)), untried=set(range(count)))
        chains = _chains(envelopes)
        # Messages that have failed before go last, so that none of them keeps the others from being tried.
        chains.sort(key=lambda chain: it.delay if (it := self._backoff.setback(envelopes[chain[0]].id)) else 0)
        batch = _Batch(envelopes, deque(chains), report, may_go_on)
        self._supervise(batch, min(self._concurrency, len(chains)))
        self._explain_unsent(batch, chains)
        return report

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        while not self._connections.empty():
            self._connections.get().close()

    def _supervise(self, batch: _Batch, threads: int) -> None:
        """Have threads work through the batch, and end each request that outlasts the time-out."""
        futures = [self._threads.submit(self._work, batch) for _ in range(threads)]
        running, stop_at = set(futures), float("inf")
        while running := wait(running, 0.05).not_done:
            now = time.monotonic()
            if not batch.may_go_on():
                stop_at = min(stop_at, now + GRACE_SECONDS)
            if not batch.chains or stop_at < float("inf") or (batch.ends_at and now > batch.ends_at):
                running = {future for future in running if not future.cancel()}  # still queued behind other batches
            with self._lock:
                for connection, began in batch.under_way.items():
                    if now > min(began + self._timeout, stop_at):
                        connection.abort()
        for future in futures:
            if not future.cancelled():
                future.result()

    def _work(self, batch: _Batch) -> None:
        """Send the messages of one key after another on one connection, until the batch is done or out of time."""
        batch.ends_at = batch.ends_at or time.monotonic() + TURN_SECONDS
        connection = self._connections.get()
        try:
            while self._may_begin(batch):
                try:
                    chain = batch.chains.popleft()
                except IndexError:
                    return
                for index in chain:
                    if not self._try(batch, index, connection):
                        break
        finally:
            self._connections.put(connection)

    def _may_begin(self, batch: _Batch) -> bool:
        now = time.monotonic()
        return self._backoff.paused_until <= now < (batch.ends_at or now) and batch.may_go_on()

    def _try(self, batch: _Batch, index: int, connection: HttpConnection) -> bool:
        """Send one message if its time has come, and return whether the receiver took it."""
        setback = self._backoff.setback(batch.envelopes[index].id)
        if (setback and time.monotonic() < setback.retry_at) or not self._wait_for_rate(batch):
            return False
        if self._backoff.outage is None:
            return self._deliver(batch, index, connection)
        if not self._probing.acquire(timeout=TURN_SECONDS):
            return False
        try:
            return self._may_begin(batch) and self._deliver(batch, index, connection)
        finally:
            self._probing.release()

    def _wait_for_rate(self, batch: _Batch) -> bool:
        """Wait until `rate` allows the next request, and return whether it may still begin."""
        if self._spacing:
            with self._lock:
                begin_at = max(self._next_request_at, now := time.monotonic())
                if begin_at > (batch.ends_at or now):
                    return False
                self._next_request_at = begin_at + self._spacing
            time.sleep(begin_at - now)
        return self._may_begin(batch)

    def _deliver(self, batch: _Batch, index: int, connection: HttpConnection) -> bool:
        """Make one message's request, record the result in the report, and return whether it succeeded."""
        envelope, report, began = batch.envelopes[index], batch.report, time.monotonic()
        try:
            request = self._target.request(envelope, self._source)
            batch.report.untried.discard(index)
            answer = self._exchange(batch, connection, request, began)
        except (Reject, httpx.InvalidURL, httpx.LocalProtocolError) as error:
            report.refused[index] = self._masker.text(f"no request can be made of it: {error}", SHOWN_CHARACTERS)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            report.untried.add(index)
            reason = self._masker.text(f"cannot connect to {self._target.origin}: {error}")
            self._backoff.note_setback(envelope.id, reason, began, pause=0)
            return False
        except httpx.HTTPError as error:
            late = time.monotonic() - began >= self._timeout
            cause = f"did not answer within {self._timeout:g} s" if late else f"broke the connection: {error}"
            reason = self._masker.text(f"{self._target.origin} {cause}")
            self._backoff.note_setback(envelope.id, reason, began, pause=None)
            return False
        else:
            if answer.status in (*_RECEIVER_OUTAGES, *_POSSIBLE_OUTAGES):
                self._note_outage(envelope, answer, began, report)
                return False
            self._backoff.note_answer(envelope.id)
            # A repeated deletion, or that of a row which was never sent, finds nothing to delete.
            if not (200 <= answer.status < 300 or (request.method == "DELETE" and answer.status in _ALREADY_GONE)):
                report.refused[index] = self._describe(answer)
        report.unsent.discard(index)
        report.untried.discard(index)
        return index not in report.refused

    def _exchange(self, batch: _Batch, connection: HttpConnection, request: Request, began: float) -> Answer:
        with self._lock:
            batch.under_way[connection] = began
        try:
            return connection.send(request)
        finally:
            with self._lock:
                del batch.under_way[connection]

    def _note_outage(self, envelope: Envelope, answer: Answer, began: float, report: Report) -> None:
        pause = retry_after.seconds(answer.retry_after)
        if pause is not None:
            pause = min(pause, LONGEST_RETRY_AFTER_SECONDS)
            report.retry_after = max(report.retry_after or 0, pause)
        elif answer.status in _RECEIVER_OUTAGES:
            pause = 0
        self._backoff.note_setback(envelope.id, self._describe(answer), began, pause=pause)

    def _describe(self, answer: Answer) -> str:
        advice = " (redirects are not followed)" if 300 <= answer.status < 400 else ""
        start = " ".join(self._masker.text(answer.body, SHOWN_CHARACTERS).split())
        status = self._masker.text(f"HTTP {answer.status} {answer.phrase}", 100).strip()
        return f"{status}{advice}: {start}" if start else f"{status}{advice}"

    def _explain_unsent(self, batch: _Batch, chains: list[list[int]]) -> None:
        """Report the receiver's outage, or defer the messages that fail while others succeed."""
        report, now = batch.report, time.monotonic()
        if not report.unsent:
            return
        if self._backoff.outage is not None:
            report.outage = self._backoff.outage
            return
        for chain in chains:
            index = next((index for index in chain if index in report.unsent), None)
            if index is not None and (setback := self._backoff.setback(batch.envelopes[index].id)):
                report.deferred[index] = Deferral(setback.reason, max(setback.retry_at - now, 0))
                if not self._backoff.is_singled_out(setback):
                    report.outage = setback.reason


def _chains(envelopes: Sequence[Envelope]) -> list[list[int]]:
    """Group the messages that must go one after another: those with one ordering key, or one key on the wire."""
    chains: list[list[int]] = []
    by_name: dict[object, list[int]] = {}
    for index, envelope in enumerate(envelopes):
        wire_key = None if envelope.key is None else (envelope.topic, envelope.key)
        names = [name for name in (envelope.ordering_key, wire_key) if name is not None]
        chain = next((by_name[name] for name in names if name in by_name), None)
        if chain is None:
            chains.append(chain := [])
        chain.append(index)
        by_name.update(dict.fromkeys(names, chain))
    return chains
