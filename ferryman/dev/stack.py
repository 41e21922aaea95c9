"""The working directory's deployment, running on throw-away servers: what `ferryman dev` and the demo start."""

import os
import re
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from ferryman.config.loading import read_settings
from ferryman.config.settings import Settings
from ferryman.errors import FerrymanError, missing_extra
from ferryman.starter.files import template
from ferryman.store.connection.database import database
from ferryman.store.reports import overview

from .embedded_kafka import EmbeddedKafka
from .errors import ServerError
from .ports import HOST, free_port, is_listening
from .postgres import Postgres
from .process import Process, run, tail
from .rabbitmq import RabbitMQServer
from .redis import Redis
from .schema_registry import EmbeddedRegistry
from .server import Server

_START_SECONDS = 120


class Stack:
    """Servers, then the Procfile's release, then a worker, the clock and the console.

    The addresses replace those in this process's environment, so that nothing reaches a server that it named.
    """

    def __init__(
        self,
        database_url: str | None = None,
        prepare: str | None = None,
        *,
        console: bool = True,
        say: Callable[[str], None] = print,
    ) -> None:
        self.addresses: dict[str, str] = {}
        self.processes: dict[str, Process] = {}
        self.logs: dict[str, Path] = {}
        self.console_url: str | None = None
        self._database_url, self._prepare, self._console, self._say = database_url, prepare, console, say
        self._exits = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as self._exits:
            self._start()
            self._exits = self._exits.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()

    def _start(self) -> None:
        self._serve("REDIS_URL", Redis())
        self._serve("KAFKA_URL", EmbeddedKafka())
        self._serve("SCHEMA_REGISTRY_URL", EmbeddedRegistry())
        if self._database_url:
            os.environ["DATABASE_URL"] = self._database_url
        else:
            self._serve("DATABASE_URL", Postgres())
        # Only now, because the settings may read the environment as they are imported.
        settings = read_settings()
        if any(broker.describe().get("kind") == "RabbitMQ" for broker in settings.brokers.values()):
            self._serve("AMQP_URL", RabbitMQServer())
        self._refuse_other_servers(settings)
        module = os.environ.get("FERRYMAN_SETTINGS", "settings")
        if module != "settings":
            self.addresses["FERRYMAN_SETTINGS"] = module
        os.environ.pop("KAFKA_PREFIX", None)
        os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
        for command in filter(None, [self._prepare, _release()]):
            self._say(f"$ {command}")
            self._say(run(["/bin/sh", "-c", command]).rstrip())

        database.point_at(os.environ["DATABASE_URL"])
        dispatched_before = self._last_dispatch()
        self._folder = Path(self._exits.enter_context(tempfile.TemporaryDirectory(prefix="ferryman-dev-")))
        beside = f"{module.rpartition('.')[0]}.actors".lstrip(".")
        self._run("worker", "-m", "dramatiq", f"{_actors(beside)}:broker", "--processes", "1")
        self._run("clock", "-c", template("scheduler").template)
        if self._console and not (find_spec("flask") and find_spec("gunicorn")):
            self._say(str(missing_extra("the console", "console")))
        elif self._console:
            port = free_port()
            self._run("web", "-m", "ferryman", "console", "--host", HOST, "--port", str(port))
            self.console_url = f"http://{HOST}:{port}"
        self._wait_until(lambda: self._last_dispatch() != dispatched_before, "no worker has taken a tick")
        if self.console_url:
            self._wait_until(lambda: is_listening(port), "the console is not listening")

    def _last_dispatch(self) -> datetime | None:
        """Return when a worker last took a tick, which shows that the clock, Redis and that worker all run."""
        with database.borrowed():
            return max((at for _, at in overview.stages().values() if at), default=None)

    def _wait_until(self, is_up: Callable[[], bool], otherwise: str) -> None:
        """Wait for the processes to start, and raise with the end of its log if one exits instead."""
        deadline = time.monotonic() + _START_SECONDS
        while True:
            for name, process in self.processes.items():
                if not process.running:
                    raise ServerError(f"the {name} ended with status {process.returncode}:\n{tail(process.log_text)}")
            if is_up():
                return
            if time.monotonic() > deadline:
                raise ServerError(f"{otherwise} after {_START_SECONDS} s:\n{tail(self.processes['worker'].log_text)}")
            time.sleep(0.1)

    def _serve(self, variable: str, server: Server | EmbeddedRegistry) -> None:
        self._say(f"starting {server.name}")
        self._exits.enter_context(server)
        os.environ[variable] = self.addresses[variable] = server.url

    def _refuse_other_servers(self, settings: Settings) -> None:
        """A real broker would get throw-away data, and lose to a throw-away database the messages that it delivers."""
        wanted = {"DATABASE_URL": self._database_url, **self.addresses}
        used = [
            ("the database", "DATABASE_URL", settings.database_url or os.environ["DATABASE_URL"]),
            ("Redis", "REDIS_URL", settings.redis_address),
        ]
        for name, broker in settings.brokers.items():
            shown = broker.describe()
            if "bootstrap.servers" in shown:
                used.append((f'broker "{name}"', "KAFKA_URL", shown["bootstrap.servers"]))
            elif shown.get("kind") == "RabbitMQ":
                same = urlsplit(wanted["AMQP_URL"] or "").netloc.rpartition("@")[2] in shown["url"]
                used.append((f'broker "{name}"', "AMQP_URL", os.environ["AMQP_URL"] if same else ""))
            if "schema.registry.url" in shown:
                used.append((f'the schema registry of "{name}"', "SCHEMA_REGISTRY_URL", shown["schema.registry.url"]))
        for what, variable, address in used:
            if address != wanted[variable]:
                raise FerrymanError(
                    f"the settings fix the address of {what}, so a throw-away server would not be used; "
                    f"have them read {variable}"
                )

    def _run(self, name: str, *arguments: str) -> None:
        self.logs[name] = self._folder / f"{name}.log"
        process = Process([sys.executable, *arguments], env={"PYTHONUNBUFFERED": "1"}, log=self.logs[name])
        self.processes[name] = self._exits.enter_context(process)


def _actors(module: str) -> str:
    """The deployment's own actors, unless the application has a module of that name for other ends."""
    spec = find_spec(module)
    extends = spec and spec.origin and b"ferryman.actors" in Path(spec.origin).read_bytes()
    return module if extends else "ferryman.actors"


def _release() -> str:
    """The Procfile's release, if that migrates Ferryman: it may well create the tables first."""
    procfile = Path("Procfile")
    text = procfile.read_text("utf-8-sig", "replace") if procfile.is_file() else ""
    found = re.search(r"^release:[ \t]*(.*ferryman migrate.*)", text, re.MULTILINE)
    return found[1] if found else "ferryman migrate"
