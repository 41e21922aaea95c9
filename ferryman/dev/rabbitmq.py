"""A throw-away RabbitMQ node, with an Erlang port mapper of its own."""

import json
import os
import secrets
import socket
import time
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Self
from urllib.parse import quote, unquote

from .certificates import Certificates, issue
from .errors import ServerError
from .ports import HOST, free_port, is_listening
from .process import Process, run
from .programs import require, which
from .server import Server

_NODE = "rabbit@localhost"  # unique enough: only this node's own port mapper knows it
_LOOPBACK = "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}"
_NO_BUSY_WAIT = "+sbwt none +sbwtdcpu none +sbwtdio none"


class RabbitMQServer(Server):
    """A broker whose user is `guest`, password `guest`. `settings` are those of rabbitmq.conf.

    `tls=True` adds a listener at `secure_url`, whose certificate is valid for 127.0.0.1 under `certificates.ca`.

    RabbitMQ 3.10 saves a new quorum queue's name about half a second after declaring it. A `kill` before then loses
    the queue's messages, confirmed or not.
    """

    name = "RabbitMQ"

    certificates: Certificates  # with TLS, from the first start

    def __init__(
        self, settings: Mapping[str, object] | None = None, *, tls: bool = False, directory: str | Path | None = None
    ) -> None:
        super().__init__(directory=directory)
        self.settings = dict(settings or {})
        self.tls_port = free_port() if tls else None
        self._mapper_port, self._distribution_port = free_port(), free_port()
        self._mapper: Process | None = None

    @classmethod
    def attach(cls, directory: str | Path) -> Self:
        """Use the broker that another process runs in `directory`. It cannot be stopped from here."""
        server = cls(directory=directory)
        try:
            server.port, server.tls_port, server._mapper_port = json.loads(server._ports_file.read_text())
        except OSError as error:
            raise ServerError(f"{directory} is not the directory of a throw-away RabbitMQ: {error}") from error
        if not is_listening(server.port):
            raise ServerError(f"the RabbitMQ of {directory} is not running")
        server._attached = True
        server._issue_certificates()
        return server

    @property
    def url(self) -> str:
        return self.vhost_url("/")

    @property
    def secure_url(self) -> str:
        return self.vhost_url("/", tls=True)

    def vhost_url(self, name: str, *, tls: bool = False) -> str:
        if tls and not self.tls_port:
            raise ServerError("this RabbitMQ has no TLS listener; pass tls=True")
        scheme, port = ("amqps", self.tls_port) if tls else ("amqp", self.port)
        return f"{scheme}://guest:guest@{HOST}:{port}/{quote(name, safe='')}"

    def create_vhost(self, name: str | None = None) -> str:
        """Create a virtual host in which `guest` may do anything, and return its URL."""
        name = name or f"vhost_{uuid.uuid4().hex[:12]}"
        # One call instead of add_vhost and set_permissions, because each call boots an Erlang machine.
        self.ctl(
            "eval",
            f'Name = <<{",".join(map(str, name.encode()))}>>, User = <<"guest">>, All = <<".*">>,'
            "ok = rabbit_vhost:add(Name, User),"
            "ok = rabbit_auth_backend_internal:set_permissions(User, Name, All, All, All, User).",
        )
        return self.vhost_url(name)

    def delete_vhost(self, name: str) -> None:
        """Delete a virtual host, given by name or URL."""
        if name.startswith(prefix := self.vhost_url("")):
            name = unquote(name.removeprefix(prefix))
        self.ctl("delete_vhost", "--", name)

    def ctl(self, *args: str) -> str:
        """Run `rabbitmqctl` on this node and return what it prints."""
        return run([_scripts() / "rabbitmqctl", "--quiet", *args], cwd=self.directory, env=self._environment())

    def stop(self) -> None:
        super().stop()
        self._end_mapper()

    def kill(self) -> None:
        super().kill()
        self._end_mapper()

    @property
    def _ports_file(self) -> Path:
        return self.directory / "ports.json"

    def _prepare(self) -> Process:
        server = _scripts() / "rabbitmq-server"
        self._issue_certificates()
        settings: dict[str, object] = {
            "listeners.tcp.default": f"{HOST}:{self.port}",
            "log.console": True,
            "log.console.use_colors": "off",
            "log.file": False,
        }
        if self.tls_port:
            settings |= {
                "listeners.ssl.default": f"{HOST}:{self.tls_port}",
                "ssl_options.cacertfile": self.certificates.directory / "ca.pem",
                "ssl_options.certfile": self.certificates.directory / "server.pem",
                "ssl_options.keyfile": self.certificates.directory / "server.key",
            }
        lines = (
            f"{k} = {str(v).lower() if isinstance(v, bool) else v}\n" for k, v in (settings | self.settings).items()
        )
        (self.directory / "rabbitmq.conf").write_text("".join(lines), "utf-8")
        (self.directory / "enabled_plugins").write_text("[].\n")
        cookie = self.directory / ".erlang.cookie"
        cookie.touch(mode=0o600)
        cookie.write_text(secrets.token_hex(16))
        self._ports_file.write_text(json.dumps([self.port, self.tls_port, self._mapper_port]))
        self._start_mapper()
        # Any value of RABBITMQ_ALLOW_INPUT makes the script exec the Erlang machine, so that `pid` is the broker's.
        env = {**self._environment(), "RABBITMQ_ALLOW_INPUT": "1"}
        return Process([server, "-noinput"], cwd=self.directory, env=env, log=self.log)

    def _is_ready(self) -> bool:
        try:
            with socket.create_connection((HOST, self.port), timeout=5) as connection:
                connection.sendall(b"AMQP\x00\x00\x09\x01")
                greeted = connection.recv(1) == b"\x01"
        except OSError:
            return False
        return greeted and (not self.tls_port or is_listening(self.tls_port))

    def _issue_certificates(self) -> None:
        if self.tls_port:
            self.certificates = issue(self.directory / "certificates", f"IP:{HOST},DNS:localhost")

    def _start_mapper(self) -> None:
        """Start Erlang's port mapper. One that Erlang started by itself would outlive the broker."""
        argv = [require("epmd", debian="erlang-base"), "-address", HOST, "-port", str(self._mapper_port)]
        self._mapper = Process([str(word) for word in argv], log=self.log).start()
        while self._mapper.running and not is_listening(self._mapper_port):
            time.sleep(0.01)

    def _end_mapper(self) -> None:
        if self._mapper:
            self._mapper.kill()

    def _environment(self) -> dict[str, str | None]:
        """Return the variables that keep this node apart from any RabbitMQ that the machine has."""
        home = self.directory
        return {
            **{name: None for name in os.environ if name.startswith("RABBITMQ_")},
            "HOME": str(home),
            "LC_ALL": "C.UTF-8",
            "ERL_EPMD_ADDRESS": HOST,
            "ERL_EPMD_PORT": str(self._mapper_port),
            "ERL_CRASH_DUMP_SECONDS": "0",
            # These also reach the short-lived Erlang machines that the broker and rabbitmqctl start.
            "ERL_AFLAGS": f"{_LOOPBACK} {_NO_BUSY_WAIT}",
            "RABBITMQ_NODENAME": _NODE,
            "RABBITMQ_DIST_PORT": str(self._distribution_port),
            "RABBITMQ_CONF_ENV_FILE": str(home / "rabbitmq-env.conf"),
            "RABBITMQ_CONFIG_FILE": str(home / "rabbitmq.conf"),
            "RABBITMQ_CONFIG_FILES": str(home / "conf.d"),
            "RABBITMQ_ADVANCED_CONFIG_FILE": str(home / "advanced.config"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(home / "enabled_plugins"),
            "RABBITMQ_MNESIA_BASE": str(home / "data"),
            "RABBITMQ_LOG_BASE": str(home / "log"),
        }


def _scripts() -> Path:
    # Debian's wrappers on PATH switch to the system's rabbitmq user and its data, so look behind them first.
    def find() -> Path | None:
        return which("rabbitmq-server", Path("/usr/lib/rabbitmq/bin"))

    return require("rabbitmq-server", debian="rabbitmq-server", find=find).parent
