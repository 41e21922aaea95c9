"""A throw-away PostgreSQL server."""

import os
import re
import signal
import sys
import time
import uuid
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import quote, unquote

import psycopg2
from psycopg2 import sql

from .account import hand_over, unprivileged
from .errors import NotInstalled
from .ports import HOST
from .process import Process, run
from .programs import require, which
from .server import Server

_LOCALE = "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"


class Postgres(Server):
    """A throw-away UTF-8 cluster, whose superuser `postgres` needs no password.

    Args:
        fsync: Whether commits wait for the disk.
        settings: Settings of postgresql.conf.
        bindir: The folder of PostgreSQL's programs. By default `FERRYMAN_POSTGRES_BIN`, or else they are searched for.
        directory: Where to keep the data. By default it is temporary.
    """

    name = "PostgreSQL"

    def __init__(
        self,
        fsync: bool = False,
        settings: Mapping[str, object] | None = None,
        bindir: str | Path | None = None,
        *,
        directory: str | Path | None = None,
    ) -> None:
        super().__init__(directory=directory)
        self.settings = {"fsync": fsync, "max_connections": 200, "timezone": "UTC", **(settings or {})}
        self._bindir = bindir or os.environ.get("FERRYMAN_POSTGRES_BIN")

    @property
    def url(self) -> str:
        return self.database_url("postgres")

    def database_url(self, name: str) -> str:
        """Return the URL of the database of this name."""
        return f"postgresql://postgres@{HOST}:{self.port}/{quote(name, safe='')}"

    def create_database(self, name: str | None = None, *, template: str = "template1") -> str:
        """Create a database, empty or as a copy of the one named `template`, and return its URL."""
        name = name or f"db_{uuid.uuid4().hex[:12]}"
        self._execute(sql.SQL("create database {} template {}").format(*map(sql.Identifier, (name, template))))
        return self.database_url(name)

    def drop_database(self, name: str) -> None:
        """Drop a database, given by name or URL, whoever is connected to it."""
        if name.startswith(prefix := self.database_url("")):
            name = unquote(name.removeprefix(prefix))
        self._execute(sql.SQL("drop database if exists {} with (force)").format(sql.Identifier(name)))

    def program(self, name: str) -> Path:
        """Return the path of one of this installation's programs, such as `pgbench`."""
        if not self._bindir:
            self._bindir = require("initdb", debian="postgresql", conda="postgresql", find=_find_initdb).parent
        path = Path(self._bindir).absolute() / name
        if not path.exists():
            raise NotInstalled(f"{self._bindir} has no {name}; set FERRYMAN_POSTGRES_BIN to PostgreSQL's bin directory")
        return path

    def kill(self) -> None:
        if not self.running:
            super().kill()
            return
        # Each backend leads a session of its own, so the group's SIGKILL misses it. Frozen, the parent forks no more.
        os.kill(self.pid, signal.SIGSTOP)
        try:
            backends = {pid for pid, parent in _living_processes().items() if parent == self.pid}
            for pid in backends:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        finally:
            super().kill()
        # The next start is refused while one of them still holds the shared memory.
        while backends & _living_processes().keys():
            time.sleep(0.02)

    def _abandon(self) -> None:
        if self._process and self.running:
            # An immediate shutdown skips the checkpoint and, unlike SIGKILL, frees the shared memory.
            self._process.signal(signal.SIGQUIT)
            self.stop()

    def _prepare(self) -> Process:
        account, data = unprivileged(), self.directory / "data"
        postgres = self.program("postgres")
        hand_over(self.directory, account)
        if not (data / "PG_VERSION").exists():
            options = ["--username=postgres", "--auth=trust", "--encoding=UTF8", f"--locale={_LOCALE}", "--no-sync"]
            run([self.program("initdb"), "-D", data, *options], cwd=self.directory, account=account)
        settings = {**self.settings, "listen_addresses": HOST, "port": self.port, "unix_socket_directories": ""}
        return Process(
            [postgres, "-D", data, *(f"--{name}={value}" for name, value in settings.items())],
            cwd=self.directory,
            env={"LC_ALL": _LOCALE},
            log=self.log,
            account=account,
            stop_signal=signal.SIGINT,  # SIGTERM would wait for every client to leave
        )

    def _is_ready(self) -> bool:
        try:
            self._execute(sql.SQL("select 1"))
        except psycopg2.OperationalError:
            return False
        return True

    def _execute(self, statement: sql.Composable) -> None:
        with closing(psycopg2.connect(self.url, connect_timeout=10, sslmode="disable")) as connection:
            connection.autocommit = True
            connection.cursor().execute(statement)


def _find_initdb() -> Path | None:
    candidates = []
    if initdb := which("initdb"):
        candidates.append(initdb.resolve().parent)
    if pg_config := which("pg_config"):
        with suppress(RuntimeError):  # Debian's wrapper fails when no development package is installed
            candidates.append(Path(run([pg_config, "--bindir"]).strip()))
    debian = Path("/usr/lib/postgresql").glob("*/bin")
    candidates += sorted(debian, key=lambda path: [int(n) for n in re.findall(r"\d+", str(path))], reverse=True)
    # A client-only installation has some of the programs, but no server.
    return next((path / "initdb" for path in candidates if (path / "postgres").exists()), None)


def _living_processes() -> dict[int, int]:
    """Return the parent of each running process, by process id."""
    listing = run([require("ps", debian="procps"), "-A", "-o", "pid=", "-o", "ppid=", "-o", "stat="])
    rows = (line.split() for line in listing.splitlines())
    return {int(pid): int(parent) for pid, parent, state in rows if not state.startswith("Z")}
