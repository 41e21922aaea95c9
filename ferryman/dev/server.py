"""The base class of throw-away servers: starting, stopping, killing and cleaning up."""

import shutil
import tempfile
import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar, Self

from .errors import ServerError
from .ports import free_port, is_listening
from .process import Process, Undertaker, tail


class Server(ABC):
    """A server on a free loopback port. Its data is removed on exit, unless `directory` says where to keep it."""

    name: ClassVar[str]
    start_timeout: ClassVar[float] = 120

    def __init__(self, *, directory: str | Path | None = None) -> None:
        self.port = free_port()
        self._directory = Path(directory).resolve() if directory else None
        self._undertaker: Undertaker | None = None
        self._process: Process | None = None
        self._attached = False

    def __enter__(self) -> Self:
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    @abstractmethod
    def url(self) -> str:
        """The address that clients connect to."""

    @abstractmethod
    def _prepare(self) -> Process:
        """Write what the server needs into its directory, and return its process, not yet started."""

    def _is_ready(self) -> bool:
        return is_listening(self.port)

    @property
    def directory(self) -> Path:
        if self._directory is None:
            self._directory = Path(tempfile.mkdtemp(prefix=f"ferryman-{type(self).__name__.lower()}-")).resolve()
            self._undertaker = Undertaker('sleep 4; rm -rf "$1"', str(self._directory))
        return self._directory

    @property
    def log(self) -> Path:
        return self.directory / "server.log"

    @property
    def log_text(self) -> str:
        return self._process.log_text if self._process else ""

    @property
    def pid(self) -> int:
        self._require_own()
        if self._process is None:
            raise ServerError(f"{self.name} has not been started")
        return self._process.pid

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.running

    def start(self) -> Self:
        """Start and wait until ready. After `stop` or `kill` the server comes back on the same port and data."""
        if self.running or self._attached:
            return self
        self.kill()
        if is_listening(self.port):
            raise ServerError(f"{self.name} cannot start: another program has taken port {self.port}")
        self.directory.mkdir(parents=True, exist_ok=True)
        self._process = self._prepare()
        self._process.start()
        deadline = time.monotonic() + self.start_timeout
        while self.running and time.monotonic() < deadline:
            if self._is_ready():
                return self
            time.sleep(0.03)
        status = self._process.returncode
        self.kill()
        fault = f"was not ready in {self.start_timeout:g} s" if status is None else f"ended with status {status}"
        raise ServerError(f"{self.name} {fault}. Its log ends:\n{tail(self.log_text)}")

    def stop(self) -> None:
        """Shut down in good order."""
        self._require_own()
        if self._process:
            self._process.stop(timeout=30)
            self._process.kill()

    def kill(self) -> None:
        """Crash: SIGKILL to all of the server's processes."""
        self._require_own()
        if self._process:
            self._process.kill()

    def close(self) -> None:
        """End the server and remove its temporary data."""
        if self._attached:
            return
        try:
            if self._undertaker:
                self._abandon()
            else:
                self.stop()
        finally:
            self.kill()
            if self._undertaker:
                shutil.rmtree(self.directory, ignore_errors=True)
                self._undertaker.dismiss()
                self._directory = self._undertaker = None

    def _abandon(self) -> None:
        """End a server whose data is about to be removed, in the quickest way that leaves nothing behind."""
        self.kill()

    def _require_own(self) -> None:
        if self._attached:
            raise ServerError(f"this {self.name} belongs to another process; start your own to stop or kill it")
