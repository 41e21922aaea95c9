"""A TCP proxy on loopback, for breaking the way to a server that stays up."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from typing import Any, Self
from urllib.parse import urlsplit

from .errors import ServerError
from .ports import HOST, free_port


class Proxy:
    """Forwards `port` to `target_port`, from a thread of this process."""

    def __init__(self, target_port: int, *, port: int | None = None) -> None:
        self.target_port = target_port
        self.port = port or free_port()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._listener: asyncio.Server | None = None
        self._connections: set[asyncio.Task[Any]] = set()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def url(self) -> str:
        return f"{HOST}:{self.port}"

    def reroute(self, url: str) -> str:
        """The target's URL, changed to go through this proxy."""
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
                directions.create_task(self._forward(from_client, to_target))
                directions.create_task(self._forward(from_target, to_client))
        except* OSError:
            await self._flowing.wait()
        finally:
            to_target.transport.abort()

    async def _forward(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        writer.transport.set_write_buffer_limits(0)  # so that drain() leaves nothing for abort() to drop
        while data := await reader.read(1 << 16):
            await self._flowing.wait()
            writer.write(data)
            await writer.drain()
        await self._flowing.wait()
        writer.write_eof()
