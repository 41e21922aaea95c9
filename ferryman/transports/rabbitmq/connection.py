"""A RabbitMQ connection with one channel. Its own thread keeps up the heartbeat, whatever the caller does."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Any

from pika import exceptions

from ferryman.errors import Outage
from ferryman.transports.progress import SILENCE_SECONDS

from .address import Address
from .pika_internals import PikaConnection, forget_consumers

ACCESS_REFUSED, NOT_FOUND, PRECONDITION_FAILED = 403, 404, 406

# Trouble reaches the user as an outage. pika would add several tracebacks to every try at connecting.
if logging.getLogger("pika").level == logging.NOTSET:
    logging.getLogger("pika").setLevel(logging.CRITICAL)


class AmqpLoginRefused(Outage):
    """Raised if the broker answers, but does not accept the user, the password or the virtual host."""


class ChannelRefused(Exception):
    """Raised if the broker closes the channel because of a request. The connection is still usable."""

    def __init__(self, code: int, text: str) -> None:
        super().__init__(text)
        self.code = code


class AmqpConnection:
    """Connects when it is made, and serves one thread at a time. pika is called only through `post` and `ask`."""

    def __init__(self, endpoint: Address) -> None:
        self.channel: Any = None
        self.failure: str | None = None
        self.alarm: str | None = None
        """Why the broker has stopped reading from this connection."""
        self.refusal: ChannelRefused | None = None
        self.changed = threading.Event()
        self.unsent_bytes = 0
        """How much had yet to reach the other end at the last `measure_unsent`."""
        self._endpoint = endpoint
        self._opened = self._login_refused = False
        self._pika: Any = PikaConnection(endpoint.parameters(), self._on_open, self._on_end, self._on_end)
        self._pika.add_on_connection_blocked_callback(self._on_blocked)
        self._pika.add_on_connection_unblocked_callback(self._on_unblocked)
        self._thread = threading.Thread(target=self._run, name="ferryman-rabbitmq", daemon=True)
        self._thread.start()
        self.expect(lambda: self._opened)

    def __enter__(self) -> "AmqpConnection":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def received_bytes(self) -> int:
        return int(self._pika.bytes_received)

    def measure_unsent(self) -> None:
        """Have the connection's thread bring `unsent_bytes` up to date, without waiting for it."""
        self.post(lambda: setattr(self, "unsent_bytes", self._pika.unsent_bytes()))

    def post(self, action: Callable[[], object]) -> None:
        """Have the connection's thread do something, without waiting for it."""

        def act() -> None:
            try:
                action()
            except (exceptions.ChannelWrongStateError, exceptions.ConnectionWrongStateError):
                pass  # the callbacks for closing say why
            finally:
                self.changed.set()

        self._pika.ioloop.add_callback_threadsafe(act)

    def wait(self, condition: Callable[[], object], timeout: float) -> bool:
        """Return whether the condition became true in time. Raise if the connection or the channel ends first."""
        deadline = time.monotonic() + timeout
        while True:
            self.changed.clear()
            if condition():
                return True
            self.require_open()
            if (left := deadline - time.monotonic()) <= 0:
                return False
            self.changed.wait(left)

    def expect(self, condition: Callable[[], object], timeout: float = SILENCE_SECONDS) -> None:
        """Wait for the condition. If it does not become true in time, drop the connection and raise `Outage`."""
        if not self.wait(condition, timeout):
            raise self.give_up(f"no answer in {timeout:.1f} s")

    def require_open(self) -> None:
        """Raise if the connection has failed or the broker has closed the channel."""
        if self.failure is not None:
            raise (AmqpLoginRefused if self._login_refused else Outage)(self.failure)
        if self.refusal is not None:
            raise ChannelRefused(self.refusal.code, str(self.refusal))

    def open_channel(self) -> None:
        self.channel = self.refusal = None

        def opened(channel: Any) -> None:
            channel.add_on_close_callback(self._on_channel_closed)
            self.channel = channel
            self.changed.set()

        self.post(lambda: self._pika.channel(on_open_callback=opened))
        self.expect(lambda: self.channel)

    def ask(self, method: str, *arguments: Any, timeout: float = SILENCE_SECONDS, **keywords: Any) -> Any:
        """Call one of the channel's methods, on a new channel if the last was refused, and return the answer."""
        if self.channel is None or self.refusal is not None:
            self.open_channel()
        answers: list[Any] = []

        def answered(frame: Any) -> None:
            answers.append(frame.method)
            self.changed.set()

        self.post(lambda: getattr(self.channel, method)(*arguments, callback=answered, **keywords))
        self.expect(lambda: answers, timeout)
        return answers[0]

    def give_up(self, cause: str) -> Outage:
        """Drop the connection and whatever it has not yet written, and return the `Outage` to raise."""
        self._fail(f"is unavailable: {cause}")
        self.post(self._pika.abort)
        return Outage(self.failure)

    def close(self) -> None:
        if self.failure is None and self.alarm is None:
            self.post(self._close)
            self._thread.join(1)
        if self._thread.is_alive():
            self.give_up("the connection was closed")

    def _run(self) -> None:
        try:
            self._pika.ioloop.start()
        except Exception as error:  # Nobody else would hear of it, and the caller would wait on a dead thread.
            self._fail(f"is unavailable: {error!r}")
        finally:
            self._pika.ioloop.close()

    def _close(self) -> None:
        if self.channel is not None:
            forget_consumers(self.channel)
        self._pika.close()

    def _fail(self, state: str) -> None:
        self.failure = self.failure or f"RabbitMQ at {self._endpoint} {state}"
        self.changed.set()

    def _on_open(self, _: Any) -> None:
        self._opened = True
        self.changed.set()

    def _on_end(self, connection: Any, error: BaseException) -> None:
        self._login_refused = isinstance(
            error, exceptions.ProbableAuthenticationError | exceptions.ProbableAccessDeniedError
        )
        if isinstance(error, exceptions.ProbableAuthenticationError):
            self._fail("refused the login: the user or the password is wrong")
        elif isinstance(error, exceptions.ProbableAccessDeniedError):
            self._fail("refused the login: the virtual host does not exist, or the user has no rights in it")
        else:
            self._fail(f"is unavailable: {_innermost(error)}")
        connection.ioloop.stop()

    def _on_channel_closed(self, channel: Any, error: BaseException) -> None:
        if channel is self.channel and isinstance(error, exceptions.ChannelClosedByBroker):
            self.refusal = ChannelRefused(error.reply_code, error.reply_text)
            self.changed.set()

    def _on_blocked(self, _: Any, frame: Any) -> None:
        self.alarm = f"RabbitMQ at {self._endpoint} is blocking publishers: {frame.method.reason}"
        self.changed.set()

    def _on_unblocked(self, *_: Any) -> None:
        self.alarm = None
        self.changed.set()


def _innermost(error: BaseException) -> str:
    """Return the text of the innermost error. pika wraps a socket's error in up to three of its own."""
    for inner in (*getattr(error, "exceptions", ()), getattr(error, "exception", None), *error.args, error.__cause__):
        if isinstance(inner, BaseException):
            return _innermost(inner)
    return str(error) or repr(error)
