"""Reading the schema's version, and bringing it up to date on a live database."""

import random
import time
from collections.abc import Callable
from hashlib import sha256
from importlib.resources import files
from typing import TypeVar

from ferryman.errors import FerrymanError
from ferryman.store.connection.database import DATABASE_ERRORS, sqlstate
from ferryman.store.connection.link import db
from ferryman.store.upkeep import routines

Result = TypeVar("Result")

_FILES = {file.name: file for file in sorted(files("ferryman.store.sql").iterdir(), key=lambda file: file.name)}
MIGRATIONS = {int(name[:4]): file for name, file in _FILES.items() if name[:4].isdigit()}
"""The migration files by version. Each runs once, and a released one never changes."""
VERSION = max(MIGRATIONS)
LOCK_TIMEOUT = "100ms"


class UnknownSchema(FerrymanError):
    """Raised when a later release has migrated the database."""


def versions() -> set[int]:
    """Return the versions of the migrations that have been applied. Raise if this release does not know one."""
    if not db.value("select to_regclass('ferryman.migration') is not null"):
        return set()
    found = {version for (version,) in db.rows("select version from ferryman.migration")}
    if unknown := found - set(MIGRATIONS):
        raise UnknownSchema(
            f"the registers are at version {max(unknown)}, and this Ferryman knows only up to {VERSION}; "
            "upgrade Ferryman"
        )
    return found


def require_current() -> None:
    """Raise unless every migration of this release has been applied."""
    if versions() != set(MIGRATIONS):
        raise FerrymanError("the registers are missing or out of date; run `ferryman migrate`")


def exclusively(change: Callable[[], Result], lock_wait: float, waiting: Callable[[], None] = lambda: None) -> Result:
    """Run a change of the schema in a transaction, one migrator at a time.

    Writers would queue behind a statement that waits for a lock, so it gives up quickly and is tried again.
    """
    deadline = time.monotonic() + lock_wait
    while True:
        try:
            with db.atomic():
                db.run(
                    f"""select pg_advisory_xact_lock(hashtext('ferryman.migrate'));
                    set local lock_timeout = '{LOCK_TIMEOUT}'"""
                )
                return change()
        except DATABASE_ERRORS as error:
            if sqlstate(error) not in ("55P03", "40P01"):
                raise
            if time.monotonic() > deadline:
                raise FerrymanError(
                    f"another transaction has held a table's lock for {lock_wait:g} s; end it, and run this again"
                ) from error
        waiting()
        time.sleep(random.uniform(0.3, 0.7))


def upgrade() -> list[int]:
    """Apply the migrations that are due and any changed functions and views, and return those migrations' numbers."""
    done = versions()
    if not done:
        db.run(
            """create schema if not exists ferryman;
            create table if not exists ferryman.migration (
                version integer primary key, applied_at timestamptz not null default now(), routines text)"""
        )
    due = sorted(set(MIGRATIONS) - done)
    for version in due:
        db.run(MIGRATIONS[version].read_text("utf-8"))
        db.run("insert into ferryman.migration (version) values (%s)", [version])
    definitions = routines.text()
    fingerprint = sha256(definitions.encode()).hexdigest()
    if db.run(
        """update ferryman.migration set routines = %(it)s
        where version = %(version)s and routines is distinct from %(it)s""",
        {"it": fingerprint, "version": VERSION},
    ):
        db.run(definitions)
    return due
