"""The faults that an operator or a platform causes on purpose: schema changes, deploys, restores and failovers."""

import tempfile
import time
from functools import partial
from pathlib import Path

import psycopg2

from ferryman.dev.process import run
from tools.servers import ServerError
from tools.servers.standby import Standby

from .rig import Rig
from .side import DATABASE, Side
from .sql import query
from .waiting import retry

# Each statement can be repeated, because another fault may cut the connection before the answer arrives.
_EXPAND = (
    "alter table {table} add column if not exists note text default 'new'",
    "alter table {table} alter version type bigint",
)
_CONTRACT = (
    "do $$ begin alter table {table} rename note to remark; exception when undefined_column then null; end $$",
    "alter table {table} alter version type integer",
    "alter table {table} drop column if exists remark",
)


def alter_tables(rig: Rig, side: Side, seconds: float) -> str:
    """Add, rename and drop a column of a plain and of a partitioned table, and rewrite both twice.

    `ferryman migrate` runs only while the extra column exists and at the end, so workers also meet tables that have
    changed since the last migration.
    """
    for statements in (_EXPAND, _CONTRACT):
        for statement in statements:
            for table in ("item", "invoice_line"):
                # The time-out keeps the writers from queueing behind a statement that waits for a frozen worker.
                limited = f"set lock_timeout = '3s'; {statement.format(table=table)}"
                retry(partial(side.sql, limited), psycopg2.OperationalError)
            time.sleep(seconds / (len(_EXPAND) + len(_CONTRACT)))
        retry(side.migrate, ServerError)
    return "item and invoice_line"


def deploy(rig: Rig, side: Side, seconds: float) -> str:
    """Migrate to the next release's settings, leave the old workers running for `seconds`, then replace them."""
    release = side.release + 1
    retry(partial(side.migrate, release), ServerError)
    side.release = release
    if side is rig.source:
        # From here on the application writes rows that the old workers' filter would turn into tombstones.
        retry(partial(side.sql, "update release set number = %s", release), psycopg2.OperationalError)
    time.sleep(seconds)
    with side.exclusive("clock"):
        side.clock.stop()
        side.clock.start()
    return f"release {release}, exit statuses {side.restart_workers()}"


def restore_dump(rig: Rig, side: Side, seconds: float) -> str:
    """Dump the database, let it work on for `seconds`, and replace it with the dump while the workers keep running."""
    postgres, applied = side.postgres, "select count(*) from applied"
    # A dump from before a deploy would need that deploy's migration again.
    with side.exclusive("release"), tempfile.TemporaryDirectory(prefix="ferryman-dump-") as folder:
        dump = Path(folder, "dump")
        run([postgres.program("pg_dump"), "--format=custom", "--compress=0", "--no-sync", "-f", dump, side.url])
        time.sleep(seconds)
        restored = postgres.create_database("restored")
        run([postgres.program("pg_restore"), "--exit-on-error", "--dbname", restored, dump])
        query(restored, "analyze")
        [(kept,)], [(before,)] = query(restored, applied), side.sql(applied)
        postgres.drop_database(DATABASE)
        query(postgres.url, f"alter database restored rename to {DATABASE}")
    return f"forgot {before - kept} applied messages"


def promote_standby(rig: Rig, side: Side, seconds: float) -> str:
    """Attach a synchronous standby, let it follow for `seconds`, kill the primary, and move all traffic over."""
    standby = Standby(side.postgres)
    try:
        standby.start().make_synchronous()
        time.sleep(seconds)
        side.postgres.kill()
        standby.promote()
    except BaseException:
        standby.close()
        raise
    side.replace_postgres(standby)
    return ""
