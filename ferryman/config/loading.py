"""Finding the settings, once, at the edge of a process."""

import os
import sys
from functools import cache
from importlib import import_module
from pathlib import Path

from ferryman.config.connections import console_pool
from ferryman.config.declaration import find
from ferryman.config.settings import Settings
from ferryman.config.validation import faults
from ferryman.errors import FerrymanError
from ferryman.store.connection.database import database, lease_database


def read_settings() -> Settings:
    """Import the module that `FERRYMAN_SETTINGS` names, and return its `FERRYMAN` without checking it."""
    name = os.environ.get("FERRYMAN_SETTINGS", "settings")
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    try:
        module = import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        raise FerrymanError(
            f'there is no settings module "{name}" in {Path.cwd()}; run `ferryman init .`, or set FERRYMAN_SETTINGS'
        ) from None
    settings = getattr(module, "FERRYMAN", None)
    if not isinstance(settings, Settings):
        raise FerrymanError(f"{module.__file__} must set FERRYMAN = Settings(...); or set FERRYMAN_SETTINGS")
    return settings


def adopt(settings: Settings) -> Settings:
    """Refuse faulty settings, and point this process at the deployment."""
    if found := faults(settings):
        raise FerrymanError("\n".join(map(str, found)))
    lease_database.point_at(settings.database_url, 1)
    database.point_at(settings.database_url, console_pool(settings))
    if settings.setup:
        find(settings.setup)()
    return settings


@cache
def load_settings() -> Settings:
    """Read, check and adopt the settings. A process does this once, and later calls return the same object."""
    return adopt(read_settings())
