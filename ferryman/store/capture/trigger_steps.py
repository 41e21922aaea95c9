"""The difference between the triggers that the settings call for and those that the database has."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ferryman.store.capture.catalog import literal, quoted
from ferryman.store.capture.documents import OUTPUT_SETTINGS
from ferryman.store.capture.triggers import Capture, Routine, key_routine, watches
from ferryman.store.connection.link import db

_NAMES = {"capture": "capture_\\d+_\\d+|key_\\d+", "event": "event_\\d+_\\d+"}
_FAMILY = """
with recursive family (oid) as (
    select %s::oid union select inhrelid from pg_inherits join family on inhparent = family.oid)
select c.oid::bigint, format('%%I.%%I', nspname, relname), relispartition and c.oid <> %s
from family join pg_class c using (oid) join pg_namespace n on n.oid = relnamespace where relkind in ('r', 'p')
order by c.oid <> %s, c.oid
"""
_TRIGGERS = """
select tgrelid::bigint, tgname, format('%I.%I', nspname, relname), tgenabled::text
from pg_trigger t join pg_proc p on p.oid = tgfoid join pg_class c on c.oid = tgrelid
    join pg_namespace n on n.oid = relnamespace
"""


@dataclass(frozen=True)
class TriggerStep:
    """Statements that belong in one transaction, and what is wrong until they have run."""

    endpoint: int
    routine: str
    """The name of the function that it defines, attaches to a table or drops."""
    fault: str
    done: str
    sql: str
    unwatched: str | None = None
    """The table on which a trigger was missing or disabled, so that writes may have gone unseen."""

    def as_of_now(self, pending: Iterable["TriggerStep"]) -> "TriggerStep | None":
        """Return this step among those that are pending now, or None if another migrator has taken it.

        Its statements may differ from those first planned, as when a partition has been created meanwhile.
        """
        return next((it for it in pending if (it.routine, it.done) == (self.routine, self.done)), None)


def steps(captures: Sequence[Capture], family: str = "capture") -> Iterator[TriggerStep]:
    """Yield the steps that bring the database's triggers in line with `captures`.

    Their order is safe: functions, then each table's triggers together, then the functions that nothing calls.
    """
    ours = f"p.pronamespace = 'ferryman'::regnamespace and p.proname ~ '^({_NAMES[family]})$'"
    bodies = dict(db.rows(f"select proname, prosrc from pg_proc p where {ours}"))
    existing = {
        (oid, name): (table, enabled)
        for oid, name, table, enabled in db.rows(f"{_TRIGGERS} where {ours} and tgparentid = 0")
    }
    # A partition has a copy of its parent's row trigger, which can be disabled there alone.
    weakened = db.rows(f"{_TRIGGERS} where {ours} and tgparentid <> 0 and tgenabled <> 'A' order by 1")
    for capture in captures:
        key = key_routine(capture)
        if not capture.sink and bodies.pop(key.name, None) != key.body:
            yield TriggerStep(
                capture.endpoint, key.name, "its key function is stale", "defined its key function", _define(key)
            )
        for watch in watches(capture):
            changes = [] if bodies.pop(watch.routine.name, None) == watch.routine.body else [_define(watch.routine)]
            prefix = f"ferryman_{watch.routine.name}_"
            present = {place: existing.pop(place) for place in list(existing) if place[1].startswith(prefix)}
            unwatched = None
            for oid, table, inherited in db.rows(_FAMILY, [watch.table.oid] * 3):
                for name, definition in watch.triggers(inherited).items():
                    # A new partition lacks only its TRUNCATE trigger.
                    if present.get((oid, name), (table, "D"))[1] in "DR" and not name.endswith("_truncate"):
                        unwatched = table
                    if (oid, name) not in present:
                        changes.append(f"create trigger {name} {definition.replace('{table}', table)}")
                    # Otherwise session_replication_role would silence it.
                    if present.pop((oid, name), (table, ""))[1] != "A":
                        changes.append(f"alter table {table} enable always trigger {name}")
            for _, name, table, enabled in weakened:
                if name.startswith(prefix):
                    changes.append(f"alter table {table} enable always trigger {name}")
                    unwatched = table if enabled in "DR" else unwatched
            changes += [f"drop trigger {name} on {table}" for (_, name), (table, _) in present.items()]
            if changes:
                table = watch.table.name
                fault = f'the triggers on "{table}" are missing, disabled or stale'
                yield TriggerStep(
                    capture.endpoint,
                    watch.routine.name,
                    fault,
                    f'set its triggers on "{table}"',
                    ";\n".join(changes),
                    unwatched,
                )
    for name in bodies:
        endpoint = int(name.split("_")[1])
        sql = f"drop function ferryman.{name} cascade"
        yield TriggerStep(
            endpoint, name, f"ferryman.{name} is left over", f"dropped ferryman.{name} and its triggers", sql
        )


def _define(routine: Routine) -> str:
    """Return the statements that create a trigger's function, with its search path and output settings pinned."""
    # The owner's rights and the owner's search path, whoever writes. Temporary tables come last, so none can pose.
    path = ", ".join(["pg_catalog", *map(quoted, db.value("select current_schemas(false)::text[]")), "pg_temp"])
    pinned = " ".join(f"set {name} = {value}" for name, value in OUTPUT_SETTINGS.items())
    signature = f"ferryman.{routine.name}({routine.arguments})"
    return f"""create or replace function {signature} returns {routine.returns} language plpgsql security definer
        set search_path = {path} set jit = off {pinned} {routine.settings} as {literal(routine.body)};
        revoke all on function {signature} from public"""
