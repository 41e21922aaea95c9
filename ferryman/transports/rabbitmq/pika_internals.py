"""Everything that Ferryman needs of pika and that pika's public interface does not offer.

No other module touches a private name of pika. `tests/transports/test_pika_internals.py` fails when one changes.
"""

import fcntl
import struct
import termios
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pika
from pika import exceptions


class PikaConnection(pika.SelectConnection):
    """pika's connection, which also shows how bytes move. Use it only from the thread of its I/O loop."""

    def _on_data_available(self, data_in: bytes) -> None:
        # pika counts only whole frames. On a slow link its heartbeat check would hang up in the middle of one.
        counted = self.bytes_received + len(data_in)
        super()._on_data_available(data_in)
        self.bytes_received: int = counted

    def unsent_bytes(self) -> int:
        """Return how much has been written that the other end's TCP has not yet acknowledged."""
        transport: Any = self._transport
        if transport is None or transport._sock is None:
            return 0
        unsent: int = transport.get_write_buffer_size()
        with suppress(OSError):  # Only Linux tells how much waits in the kernel.
            unsent += struct.unpack("i", fcntl.ioctl(transport._sock, termios.TIOCOUTQ, bytes(4)))[0]
        return unsent

    def abort(self) -> None:
        """Drop the connection and what it has not yet written. `close` would wait for the broker's answer."""
        if not self.is_closed:
            self._terminate_stream(exceptions.ConnectionOpenAborted("given up"))


def forget_consumers(channel: Any) -> None:
    """Keep pika from cancelling the channel's consumers before it closes the channel.

    After a cancel, the queue turns to the next consumer at once and gives it later messages, while this channel still
    holds earlier ones. Closing alone returns those in the same step.
    """
    channel._consumers.clear()


def deliver_undecodable(channel: Any, before_delivery: Callable[[Exception | None], None]) -> None:
    """Have the channel deliver a message whose properties pika cannot decode. pika would reject it, which drops it.

    Args:
        channel: A channel that consumes.
        before_delivery: Called before each delivery, with the error in decoding it or with None.
    """
    deliver = channel._on_deliver

    def on_deliver(method: Any, header: Any, body: bytes) -> None:
        error, header.decode_error = header.decode_error, None
        before_delivery(error)
        deliver(method, header, body)

    channel._on_deliver = on_deliver
