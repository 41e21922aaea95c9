"""The handler that stands for all the mirrors of a consumer, so that their tables are written together."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import cached_property

from ferryman.errors import Blocked, Outage, Reject, SomeBlocked
from ferryman.messages import Incoming
from ferryman.rules.mirror.declaration import Mirror
from ferryman.rules.mirror.planning import MirrorPlan, last_states
from ferryman.rules.mirror.states import State, TopicReader
from ferryman.rules.writing.statement import IN_THE_WAY, Writer
from ferryman.store.capture import grants
from ferryman.store.capture.constraints import ForeignKeyConstraint
from ferryman.store.connection.database import sqlstate
from ferryman.store.connection.link import Link, current_link

# A row that a policy hides would escape its delete, so the statement fails instead. The handler's time limit holds.
_SETTINGS = {"row_security": "off", "lc_monetary": "C", "statement_timeout": "0", "jit": "off"}
_REPLICA = {"session_replication_role": "replica"}


class MirrorHandler:
    """Applies messages to their mirrors' tables. It serves one batch.

    Args:
        mirror_for: Gives a message's mirror.
        mirrored: Every topic of the deployment that has a mirror, with that mirror.
    """

    takes_batch = True

    def __init__(self, mirror_for: Callable[[Incoming], Mirror], mirrored: Iterable[tuple[str, Mirror]]) -> None:
        self._mirror_for, self._mirrored = mirror_for, mirrored
        self._field_types: dict[tuple[Mirror, str], dict[str, str]] = {}

    def __call__(self, messages: Sequence[Incoming]) -> None:
        link = current_link()
        with explained(), under_settings(link):
            folded = last_states(self.read(messages, link))
            for replica in (False, True):
                plan = MirrorPlan(link)
                for reader, states in folded.items():
                    if reader.mirror.replica == replica:
                        plan.add(reader, states)
                if plan.changes:
                    with _as_replica(link) if replica else nullcontext():
                        Writer(link, plan.changes, not replica, self._protects).write(plan.has_shared_rows())

    def read(self, messages: Sequence[Incoming], link: Link) -> list[tuple[TopicReader, list[State]]]:
        """Return each topic's reader with its states. It raises `Reject`, or `SomeBlocked` for those that must wait."""
        groups: dict[tuple[Mirror, str], list[Incoming]] = {}
        for message in messages:
            groups.setdefault((self._mirror_for(message), message.topic), []).append(message)
        read, blocked = [], dict[int, Blocked]()
        for (mirror, topic), its in groups.items():
            try:
                reader = TopicReader(mirror, topic, link)
                read.append((reader, reader.read(its)))
            except Blocked as wait:
                blocked |= {message.id: wait for message in its}
            except SomeBlocked as some:
                blocked |= some.waits
        if blocked:
            raise SomeBlocked(blocked)
        return read

    def field_types(self, message: Incoming) -> dict[str, str]:
        """Return the SQL type of the column for each field. It raises `Blocked` while there is no table."""
        place = (self._mirror_for(message), message.topic)
        if place not in self._field_types:
            self._field_types[place] = TopicReader(*place, current_link()).columns.field_types()
        return self._field_types[place]

    def _protects(self, reference: ForeignKeyConstraint) -> bool:
        """A cascade must not reach rows that have messages of their own: the source may have moved them first."""
        return self._mirrored_tables is None or reference.child.root in self._mirrored_tables

    @cached_property
    def _topics(self) -> list[tuple[str, Mirror]]:
        return list(dict.fromkeys(self._mirrored))

    @cached_property
    def _mirrored_tables(self) -> set[int] | None:
        """The tables that mirrors write, or None if a topic mask lets that be any table."""
        roots = set()
        for topic, mirror in self._topics:
            if mirror.table is None and mirror.table_for(topic) in ("*", "#"):
                return None
            with suppress(Blocked):  # its own messages report that
                reader = TopicReader(mirror, topic, current_link())
                roots.add(reader.target.root)
                roots.update(part.columns.target.root for part in reader.parts().values())
        return roots


@contextmanager
def under_settings(link: Link, settings: dict[str, str] = _SETTINGS) -> Iterator[None]:
    """Run a block under the settings that a mirror's statements need. After an error, the rollback restores them."""
    change = "select pg_catalog.set_config(name, value, true) from unnest(%s::text[], %s::text[]) _ (name, value)"
    names = list(settings)
    before = link.value("select array(select pg_catalog.current_setting(name) from unnest(%s::text[]) name)", [names])
    link.run(change, [names, list(settings.values())])
    yield
    link.run(change, [names, before])


@contextmanager
def _as_replica(link: Link) -> Iterator[None]:
    if grant := grants.for_replica(link):
        raise Outage(f"Mirror(replica=True) may not turn triggers off; as a superuser, run `{grant}`")
    with under_settings(link, _REPLICA):
        yield


@contextmanager
def explained() -> Iterator[None]:
    """Turn the database's errors into a failure of the message, a wait for it, or a wait for the whole lane."""
    try:
        yield
    except Exception as error:  # whichever driver's the link is
        state, said = sqlstate(error) or "", getattr(error, "diag", None)
        if said is None:
            raise
        cause = ": ".join(filter(None, [said.message_primary, said.message_detail]))
        if state.startswith("42") and not said.context:  # a grant is missing, or the table has just been altered
            raise Outage(cause) from error
        if state == "23514" and not said.constraint_name:
            raise Blocked(
                said.message_primary + ": " + (said.message_detail or ""), fix="create the partition"
            ) from None
        if state in IN_THE_WAY:  # by a trigger's write, or by a row that came after the survey
            raise Blocked(cause) from None
        if state.startswith(("22", "23")):
            raise Reject(cause) from None
        raise
