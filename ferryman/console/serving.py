"""Serving the console with gunicorn, for `ferryman console`."""

import logging
import socket
import threading
import time
from typing import Any

from gunicorn.app.base import BaseApplication  # type: ignore[import-untyped]

from ferryman import logs
from ferryman.config.settings import Settings
from ferryman.console.access import HOW_TO_OPEN, accounts_in_environment, is_loopback
from ferryman.console.app import application
from ferryman.errors import FerrymanError, describe
from ferryman.operations import alerts
from ferryman.store.connection.database import DATABASE_ERRORS, database

THREADS = 4

log = logging.getLogger("ferryman")


class _Server(BaseApplication):  # type: ignore[misc]
    def __init__(self, app: Any, options: dict[str, Any]) -> None:
        self._app, self._options = app, options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            if name in self.cfg.settings:
                self.cfg.set(name, value)

    def load(self) -> Any:
        return self._app


def serve(settings: Settings, host: str | None, port: int, *, hosted: bool) -> None:
    """Serve the console until the process is stopped.

    Args:
        settings: The deployment.
        host: The address to listen on. Without accounts it must be a loopback address.
        port: The port to listen on.
        hosted: A platform chose the port, and will connect from outside.
    """
    guarded = bool(accounts_in_environment())
    host = host or ("0.0.0.0" if hosted and guarded else "127.0.0.1")
    if not guarded and not is_loopback(host):
        raise FerrymanError(f"the console has no accounts, so it will not listen on {host}; {HOW_TO_OPEN}")
    app = application(settings)
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise FerrymanError(f"the console cannot listen on {host}, port {port}: {error.strerror}") from None
    logs.set_up(settings.log_format, settings.log_level)
    log.info("the console is at http://%s:%d/", f"[{host}]" if ":" in host else host, listener.getsockname()[1])
    if hosted and not guarded:
        log.warning("the console has no accounts, so only this machine can reach it; %s", HOW_TO_OPEN)
    database.close_all()  # type: ignore[no-untyped-call]  # gunicorn forks
    options = {
        "bind": f"fd://{listener.detach()}",
        "workers": 1,
        "worker_class": "gthread",
        "threads": THREADS,
        "graceful_timeout": 5,
        "limit_request_line": 8190,
        "loglevel": "warning",
        "control_socket_disable": True,
        "post_worker_init": lambda _: threading.Thread(
            target=_send_overdue_alerts, args=[settings], daemon=True
        ).start(),
    }
    _Server(app, options).run()


def _send_overdue_alerts(settings: Settings) -> None:
    """Send the alerts whenever no worker has. Workers usually do, but cannot report that they have stopped."""
    while settings.alerts:
        time.sleep(alerts.EVERY_SECONDS)
        try:
            with database.borrowed():
                alerts.send_due(settings, unless_within=2 * alerts.EVERY_SECONDS)
        except (FerrymanError, *DATABASE_ERRORS) as error:
            log.warning("alerts wait: %s", describe(error))
