"""PgBouncer."""

from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

from ferryman.dev.account import hand_over, unprivileged
from ferryman.dev.ports import HOST
from ferryman.dev.postgres import Postgres
from ferryman.dev.process import Process
from ferryman.dev.programs import require
from ferryman.dev.server import Server


class PgBouncer(Server):
    """Pools every database of `postgres` in transaction mode. `settings` are those of pgbouncer.ini.

    It logs in to PostgreSQL as `user`, whoever the client says it is.
    """

    name = "PgBouncer"

    def __init__(
        self,
        postgres: Postgres,
        settings: Mapping[str, object] | None = None,
        *,
        user: str = "postgres",
        directory: str | Path | None = None,
    ) -> None:
        super().__init__(directory=directory)
        self.postgres, self._user = postgres, user
        self.settings = {
            "pool_mode": "transaction",
            "max_client_conn": 500,
            "server_login_retry": 1,  # the default would prolong each outage of PostgreSQL by 15 s
            **(settings or {}),
        }

    @property
    def url(self) -> str:
        return self.reroute(self.postgres.url)

    def reroute(self, url: str) -> str:
        """A database's URL, changed to go through PgBouncer."""
        return urlsplit(url)._replace(netloc=f"postgres@{HOST}:{self.port}").geturl()

    def _prepare(self) -> Process:
        program, account = require("pgbouncer", debian="pgbouncer"), unprivileged()
        hand_over(self.directory, account)
        settings = {
            "auth_type": "any",
            **self.settings,
            "listen_addr": HOST,
            "listen_port": self.port,
            "unix_socket_dir": "",
        }
        lines = ["[databases]", f"* = host={HOST} port={self.postgres.port} user={self._user}", "[pgbouncer]"]
        lines += [f"{name} = {value}" for name, value in settings.items()]
        configuration = self.directory / "pgbouncer.ini"
        configuration.write_text("\n".join(lines) + "\n", "utf-8")
        configuration.chmod(0o644)
        return Process([program, configuration], cwd=self.directory, log=self.log, account=account)
