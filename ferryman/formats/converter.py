"""Rules at work: the file read, its plan kept fresh, and messages converted in each direction."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

from ferryman.errors import FerrymanError, Reject
from ferryman.formats import incoming, outgoing
from ferryman.formats.applying import Applier, State
from ferryman.formats.binding import bind
from ferryman.formats.envelope import Envelope
from ferryman.formats.plan import Plan
from ferryman.formats.rule_file import Spec, read_rules
from ferryman.formats.rules import Rules
from ferryman.formats.statements import Effect
from ferryman.formats.syntax import Format, format_named
from ferryman.formats.yaml_file import Mistakes
from ferryman.messages import Change, Outgoing
from ferryman.store.catalog import relation
from ferryman.store.database import sqlstate
from ferryman.store.documents import Shape
from ferryman.store.link import Link, own

CATALOGUE_SECONDS = 10
"""How long a plan is trusted, so that a changed column type or index is noticed without a restart."""

Message = tuple[str | bytes | None, str | bytes | None]
"""A key and a body."""


class Compiled:
    def __init__(self, plan: Plan, syntax: Format) -> None:
        self.plan, self._syntax = plan, syntax
        self.expires = time.monotonic() + CATALOGUE_SECONDS

    @cached_property
    def body_of(self) -> Callable[[Any], bytes]:
        render, write = outgoing.renderer(self.plan), self._syntax.writer(self.plan)
        return lambda data: write(render(data))

    @cached_property
    def rows_of(self) -> Callable[[str | bytes], Any]:
        if self.plan.incoming_faults:
            raise Mistakes(self.plan.incoming_faults)
        parse, read = self._syntax.reader(self.plan), incoming.row_reader(self.plan)
        return lambda body: read(parse(body))


class Converter:
    """`source` is what a producer's settings say. Its table may be empty, for a producer that has only rules."""

    def __init__(self, rules: Rules, source: Shape | None = None) -> None:
        self.spec = read_rules(rules.path)
        self.syntax = format_named(rules.format or ("xml" if rules.xslt else "json"))
        self.envelope = Envelope(rules.xslt, rules.contract)
        self._source = source
        self._compiled: dict[object, Compiled] = {}
        if rules.xslt and self.syntax.CONTENT_TYPE != "application/xml":
            raise FerrymanError(f'{rules} has a stylesheet, which needs format="xml"')

    def compiled(self, link: Link = own) -> Compiled:
        info = link.driver().info
        address = (info.host, info.port, info.dbname)
        found = self._compiled.get(address)
        if found is None or found.expires < time.monotonic():
            single = self._source is not None and not self._source.many
            plan = bind(self._spec_over_source(link), link, single)
            found = self._compiled[address] = Compiled(plan, self.syntax)
        return found

    def require_incoming(self, link: Link = own) -> None:
        """Raises `Mistakes` unless these rules can serve a consumer."""
        if faults := self.compiled(link).plan.incoming_faults:
            raise Mistakes(faults)

    def forget(self) -> None:
        self._compiled.clear()

    def _spec_over_source(self, link: Link) -> Spec:
        spec, source = self.spec, self._source
        if source is None or not source.table or not (table := spec.rule.table or spec.rule.rows):
            return spec
        option = "rows" if spec.rule.rows else "table"
        if relation(source.table, link).name not in (name := table.rpartition(".")[2].strip('"'), name.lower()):
            raise spec.mistake(option, f'these rules are for "{table}", but the source is "{source.table}"')
        if not source.many and (spec.rule.rows or spec.rule.by):
            raise spec.mistake(option, "these rules are for a record set, but the source is a Table", "drop source=")
        changes = {option: source.table} | ({"by": list(source.by)} if source.many else {})
        return replace(spec, rule=spec.rule.model_copy(update=changes))

    def shape(self, link: Link = own) -> Shape:
        """What is captured and read: what the rules name, under the source's filters, order and key."""
        shape = outgoing.shape_of(self.compiled(link).plan.root)
        return _narrowed(shape, self._source, link) if self._source else shape

    def serialize(self, changes: Sequence[Change], link: Link = own, content_type: str | None = None) -> list[Outgoing]:
        with self._explaining():
            compiled = self.compiled(link)
            body_of, seal, stylesheet = compiled.body_of, self.envelope.seal, self.envelope.stylesheet
            kind = content_type or (stylesheet.content_type if stylesheet else self.syntax.CONTENT_TYPE)
            return [
                Outgoing(None, key=key)
                if change.deleted
                else Outgoing(seal(body_of(change.data)), key=key, content_type=kind)
                for change, key in zip(changes, self._keys(compiled.plan, changes, link), strict=True)
            ]

    def _keys(self, plan: Plan, changes: Sequence[Change], link: Link) -> list[str | None]:
        """The other side knows nothing of our ids and codes, so a key that has any is converted as its fields are.

        None leaves a key as it was registered.
        """
        root, chosen = plan.root, self._source.by if self._source else ()
        write = outgoing.key_writer(root)
        if write is None or (chosen and tuple(root.table.column(name).name for name in chosen) != root.by):
            return [None] * len(changes)
        gone = [change.key for change in changes if change.deleted and change.key is not None]
        remains = dict(zip(gone, outgoing.key_rows(root, gone, link) if gone else [], strict=True))
        rows = (
            remains.get(c.key or "") if c.deleted else next(iter(c.data), None) if root.many else c.data
            for c in changes
        )
        return [None if row is None else write(row) for row in rows]

    def apply(self, messages: Sequence[Message], link: Link = own, effects: list[Effect] | None = None) -> None:
        """Raises `Reject` or `Wait`, and leaves the undoing to the caller's transaction."""
        with self._explaining():
            compiled = self.compiled(link)
            ignored = compiled.plan.tombstone == "ignore"
            states = [self._state(compiled, key, body) for key, body in messages if body is not None or not ignored]
            Applier(compiled.plan, link, effects).apply(states)

    def _state(self, compiled: Compiled, key: str | bytes | None, body: str | bytes | None) -> State:
        root, rows_of = compiled.plan.root, compiled.rows_of
        if body is None:
            return State(incoming.row_of_key(root, key), None)
        rows = rows_of(self.envelope.open(body))
        if not root.many:
            return State(rows, [rows])
        if not rows:
            return State(incoming.row_of_key(root, key), [])
        if unsent := set(root.key) - set(root.members()):
            values = incoming.row_of_key(root, key).values
            rows[0].values.update({field.columns[0]: values[field.columns[0]] for field in unsent})
        return State(rows[0], rows)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # whichever driver's the link is
            state, said = sqlstate(error) or "", getattr(error, "diag", None)
            if state.startswith("42"):
                self.forget()  # the table has changed, and the next message need not fail for it too
            if said and state.startswith(("22", "23")):
                raise Reject(": ".join(filter(None, [said.message_primary, said.message_detail]))) from None
            raise


def _narrowed(shape: Shape, source: Shape, link: Link) -> Shape:
    parts = {relation(part.table, link).sql: part for part in source.branches}
    filters = [where for where in (shape.where, source.where) if where]
    return replace(
        shape,
        by=shape.by if shape.to else source.by or shape.by,
        where=" and ".join(f"({where}\n)" for where in filters) or None,
        order_by=source.order_by or shape.order_by,
        branches=tuple(
            _narrowed(each, parts[each.table], link) if each.many and each.table in parts else each
            for each in shape.branches
        ),
    )
