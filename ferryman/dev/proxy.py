"""A TCP proxy on loopback, for breaking or slowing the way to a server that stays up."""

import asyncio
import threading
import time
from collections.abc import Callable, Coroutine
from typing import Any, Self
from urllib.parse import urlsplit

from .errors import ServerError
from .ports import HOST, free_port

_CHUNK_BYTES = 1 << 16


class _Direction:
    """One direction of the link, whose bandwidth all connections share."""

    def __init__(self) -> None:
        self.bytes_per_second: float | None = None
        self._free_at = 0.0

    @property
    def chunk_size(self) -> int:
        """Return how much to pass on at a time: a fiftieth of a second's worth, so that a slow link flows evenly."""
        return max(1, min(_CHUNK_BYTES, int(self.bytes_per_second / 50))) if self.bytes_per_second else _CHUNK_BYTES

    async def carry(self, size: int) -> None:
        """Wait for as long as `size` bytes take to cross, behind whatever is already crossing."""
        if rate := self.bytes_per_second:
            now = time.monotonic()
            # A little credit makes up for the event loop waking late, which would otherwise lower the rate.
            self._free_at = max(self._free_at, now - 0.05) + size / rate
            await asyncio.sleep(self._free_at - now)


class Proxy:
    """Forwards `port` to `target_port`, from a thread of this process."""

    def __init__(self, target_port: int, *, port: int | None = None) -> None:
        self.target_port = target_port
        self.port = port or free_port()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._listener: asyncio.Server | None = None
        self._connections: set[asyncio.Task[Any]] = set()
        self._upstream, self._downstream = _Direction(), _Direction()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def url(self) -> str:
        return f"{HOST}:{self.port}"

    def reroute(self, url: str) -> str:
        """Return the target's URL, changed to go through this proxy."""
        parts = urlsplit(url)
        user, at, _ = parts.netloc.rpartition("@")
        return parts._replace(netloc=f"{user}{at}{self.url}").geturl()

    def start(self) -> Self:
        if self._loop is None:
            self._loop = asyncio.new_event_loop()
            self._flowing = asyncio.Event()
            self._thread = threading.Thread(target=self._loop.run_forever, name=f"proxy-{self.port}", daemon=True)
            self._thread.start()
        try:
            self.mend()
        except OSError as error:
            self.stop()
            raise ServerError(f"the proxy cannot listen on {self.url}: {error}") from error
        return self

    def stop(self) -> None:
        if self._loop:
            self.cut()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()
            self._loop = None

    def cut(self) -> None:
        """Drop every connection and refuse new ones."""
        self._call(self._cut)

    def blackhole(self) -> None:
        """Accept connections and keep them open, but pass nothing on, not even a close."""
        self._call(self._blackhole)

    def mend(self) -> None:
        """Forward again. What a black hole held back is delivered, as when a network heals."""
        self._call(self._mend)

    def throttle(self, bytes_per_second: float | None) -> None:
        """Limit the bandwidth of each direction, over all open and future connections together.

        `None` lifts the limit. `mend` leaves it as it is.
        """
        if bytes_per_second is not None and bytes_per_second <= 0:
            raise ServerError(f"the proxy's bandwidth must be above 0, not {bytes_per_second}; use blackhole()")
        self._upstream.bytes_per_second = self._downstream.bytes_per_second = bytes_per_second

    def _call(self, change: Callable[[], Coroutine[Any, Any, None]]) -> None:
        if self._loop is None:
            raise ServerError("the proxy has not been started")
        asyncio.run_coroutine_threadsafe(change(), self._loop).result()

    async def _cut(self) -> None:
        if self._listener:
            self._listener.close()
            self._listener = None
        connections = list(self._connections)
        for connection in connections:
            connection.cancel()
        await asyncio.gather(*connections, return_exceptions=True)

    async def _blackhole(self) -> None:
        self._flowing.clear()
        await self._listen()

    async def _mend(self) -> None:
        self._flowing.set()
        await self._listen()

    async def _listen(self) -> None:
        self._listener = self._listener or await asyncio.start_server(self._accept, HOST, self.port)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if self._listener is None:  # accepted just before a cut
            writer.transport.abort()
            return
        connection = asyncio.create_task(self._serve(reader, writer))
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)
        connection.add_done_callback(lambda _: writer.transport.abort())

    async def _serve(self, from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        await self._flowing.wait()
        try:
            from_target, to_target = await asyncio.open_connection(HOST, self.target_port)
        except OSError:
            return
        try:
            async with asyncio.TaskGroup() as directions:
                directions.create_task(self._forward(from_client, to_target, self._upstream))
                directions.create_task(self._forward(from_target, to_client, self._downstream))
        except* OSError:
            await self._flowing.wait()
        finally:
            to_target.transport.abort()

    async def _forward(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, direction: _Direction) -> None:
        writer.transport.set_write_buffer_limits(0)  # so that drain() leaves nothing for abort() to drop
        while data := await reader.read(direction.chunk_size):
            await direction.carry(len(data))
            await self._flowing.wait()
            writer.write(data)
            await writer.drain()
        await self._flowing.wait()
        writer.write_eof()
