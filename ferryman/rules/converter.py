"""Converting messages in both directions by one rules file, whose plan is renewed when its tables change."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

from ferryman.errors import FerrymanError, Outage, Reject
from ferryman.formats.plan import Entity, Plan, descendants
from ferryman.formats.scalars import text_of
from ferryman.formats.syntax import Format, format_named
from ferryman.formats.wire_body import WireBody
from ferryman.formats.yaml_file import Mistakes
from ferryman.messages import Change, Incoming, Outgoing
from ferryman.rules import incoming, keys, outgoing
from ferryman.rules.applying import Applier, ObjectState
from ferryman.rules.binding import bind
from ferryman.rules.declaration import Rules
from ferryman.rules.incoming import Row
from ferryman.rules.objects import states_of
from ferryman.rules.rule_file import Spec, read_rules
from ferryman.rules.settling import MakeStatements, apply_settled, mark
from ferryman.rules.spellings import Spelling, registration_number
from ferryman.rules.statements import Effect, Statements
from ferryman.store.capture import catalog
from ferryman.store.capture.catalog import relation
from ferryman.store.capture.documents import Shape
from ferryman.store.connection.database import sqlstate
from ferryman.store.connection.link import Link, db
from ferryman.store.messages import receipts


class RulesInput(NamedTuple):
    """What rules need to know of an incoming message. One that is only being tried out has no topic."""

    key: str | bytes | None
    body: str | bytes | None
    topic: str | None = None
    message_id: str | None = None
    log: Callable[[str], None] | None = None
    key_fields: Mapping[str, Any] | None = None
    id: int | None = None
    """Only a stored message has one, and can wait for the rows in its way."""

    @classmethod
    def of(cls, message: Incoming) -> Self:
        """Return what the rules need of a stored message."""
        return cls(
            message.key, message.body, message.topic, message.message_id, message.log, message.key_fields, message.id
        )


class Compiled:
    """A plan, with the functions that convert by it. Each function is built when it is first needed."""

    def __init__(self, plan: Plan, syntax: Format, version: str) -> None:
        self.plan, self._syntax = plan, syntax
        self.version = version
        """The `definition_version` of the tables that the plan was made for."""

    @cached_property
    def lock(self) -> str:
        """A query that keeps `alter table` off the tables that are written, until the transaction ends."""
        fields = descendants(self.plan.root.fields)
        entities = [self.plan.root, *(each.entity for each in fields if each.entity and each.receives)]
        return "".join(f"select from {table} limit 0;" for table in dict.fromkeys(it.table.sql for it in entities))

    @cached_property
    def field_types(self) -> dict[str, str]:
        """The SQL type of the column that each of the message's own fields is stored in."""
        root = self.plan.root
        return {it.name: root.types[it.columns[0]].sql for it in root.fields if it.value and it.columns}

    @cached_property
    def body_of(self) -> Callable[[Any], bytes]:
        """The function from a row, as it was read from the database, to its body."""
        render, write = outgoing.renderer(self.plan), self._syntax.writer(self.plan)
        return lambda data: write(render(data))

    @cached_property
    def rows_of(self) -> Callable[[str | bytes], Any]:
        """The function from a body to its rows. Raises `Mistakes` if the rules cannot serve a consumer."""
        if self.plan.incoming_faults:
            raise Mistakes(self.plan.incoming_faults)
        parse, read = self._syntax.reader(self.plan), incoming.row_reader(self.plan)
        return lambda body: read(parse(body))


class Converter:
    """Converts messages by one rules file. A mistake in the file raises `Mistakes`.

    Args:
        rules: The file and its options.
        source: A producer's source, whose filters, order and key apply too. Its table is empty if the producer has only
            rules.
        spells_nulls: Whether the sender always writes its nulls. An absent field then clears nothing, even under
            `omit_null`.
    """

    def __init__(self, rules: Rules, source: Shape | None = None, *, spells_nulls: bool = False) -> None:
        self.spec = _without_omit_null(read_rules(rules.path)) if spells_nulls else read_rules(rules.path)
        self.syntax = format_named(rules.format or ("xml" if rules.xslt else "json"))
        self.envelope = WireBody(rules.xslt, rules.contract)
        self._source = source
        self._compiled: dict[object, Compiled] = {}
        if rules.xslt and self.syntax.CONTENT_TYPE != "application/xml":
            raise FerrymanError(f'{rules} has a stylesheet, which needs format="xml"')

    def compiled(self, link: Link = db) -> Compiled:
        """Return the plan for the tables as they are now. It is made again whenever one of them has changed."""
        info = link.driver().info
        address = (info.host, info.port, info.dbname)
        found, version = self._compiled.get(address), catalog.definition_version(self._tables, link)
        if found is None or found.version != version:
            single = self._source is not None and not self._source.many
            plan = bind(self._spec_over_source(link), link, single)
            found = self._compiled[address] = Compiled(plan, self.syntax, version)
        return found

    @cached_property
    def _tables(self) -> list[str]:
        named = [each.rule.table or each.rule.rows for each in self.spec.walk()]
        return [name for name in dict.fromkeys([*named, self._source.table if self._source else None]) if name]

    def _locked(self, link: Link) -> Compiled:
        """Return the plan, with its tables locked so that it stays true for the rest of the transaction."""
        compiled = self.compiled(link)
        while True:
            try:
                link.run(compiled.lock)
            except Exception as error:  # whichever driver's the link is
                if sqlstate(error) in ("42P01", "3F000"):
                    raise Outage(f"a table of the rules is gone: {str(error).splitlines()[0]}") from error
                raise
            # The lock may have waited for an `alter table`.
            locked, compiled = compiled, self.compiled(link)
            if compiled is locked:
                return compiled

    def require_tables(self, link: Link = db) -> None:
        """Raise `Outage` if a table of the rules does not exist. No message is to blame, so they all wait for it."""
        for name in self._tables:
            if not catalog.exists(name, link):
                raise Outage(f'table "{name}" does not exist, and the rules at {self.spec.location} need it')

    def require_incoming(self, link: Link = db) -> None:
        """Raise `Mistakes` unless these rules can serve a consumer."""
        if faults := self.compiled(link).plan.incoming_faults:
            raise Mistakes(faults)

    def field_types(self, link: Link = db) -> dict[str, str]:
        """Return the SQL type of the column that each of the message's own fields is stored in."""
        return self.compiled(link).field_types

    def forget(self) -> None:
        """Drop the cached plans, so that the next message reads the tables' definitions again."""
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

    def shape(self, link: Link = db) -> Shape:
        """Return what is captured and read: what the rules name, under the source's filters, order and key."""
        shape = outgoing.shape_of(self.compiled(link).plan.root)
        return _narrowed(shape, self._source, link) if self._source else shape

    def serialize(self, changes: Sequence[Change], link: Link = db, content_type: str | None = None) -> list[Outgoing]:
        """Return a message for each change. That of a deleted row is a tombstone."""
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
        """Return each change's key as the rules spell it, or None where the registered key is already that.

        The receiver does not know our ids and codes, so a key is converted in the same way as its fields.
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

    def apply(
        self,
        messages: Sequence[RulesInput],
        link: Link = db,
        effects: list[Effect] | None = None,
        statements: MakeStatements | None = None,
    ) -> None:
        """Apply messages. It raises `Reject`, `Wait` or `SomeBlocked`, and leaves the undoing to the caller.

        Args:
            messages: In order.
            link: The connection to write on.
            effects: A list in which each row that is written is noted.
            statements: Stands in for `Statements`, for a caller that deals with the rows in the way itself.
        """
        with self._explaining():
            compiled = self._locked(link)
            apply = partial(self._apply, compiled, messages, link, effects)
            if statements:
                apply(statements)
            else:
                apply_settled(compiled.plan, link, effects, apply, all(it.id is not None for it in messages))

    def _apply(
        self,
        compiled: Compiled,
        messages: Sequence[RulesInput],
        link: Link,
        effects: list[Effect] | None,
        statements: MakeStatements,
    ) -> None:
        root, applier = compiled.plan.root, Applier(compiled.plan, link, effects, statements)
        if compiled.plan.tombstone == "ignore":
            messages = [message for message in messages if message.body is not None]
        several_spellings = not all(root.types[name].column.has_one_spelling for name in root.by)
        remembers = several_spellings and (root.many or receipts.available(link))
        states: list[ObjectState] = []
        senders: list[RulesInput] = []
        for message in messages:
            said = self._states(compiled, message, partial(_read_key, root, message, applier, states))
            if remembers and message.topic is not None:
                # The key of a message that holds several objects names none of them.
                named = message if len(said) == 1 else message._replace(key=None, message_id=None)
                said = [state._replace(spelling=_spelling(root, named, state)) for state in said]
            states += said
            senders += [message] * len(said)
        for index, (message, state) in (
            enumerate(zip(senders, states, strict=True)) if statements is not Statements else ()
        ):
            for row in (state.key, *(state.rows or ())):
                mark(row, index if message.id is None else message.id)
        applier.apply(states)
        late = set(map(id, applier.superseded))
        for message, state in zip(senders, states, strict=True) if late else ():
            if message.log and id(state) in late:
                message.log("It changed nothing, because another spelling of its key has written the row.")

    def read(self, compiled: Compiled, message: RulesInput, link: Link) -> list[ObjectState]:
        """Return what a message says of each object in it, and write nothing. It raises `Reject` as `apply` does."""
        read_key = partial(_read_key, compiled.plan.root, message, Applier(compiled.plan, link), [])
        return self._states(compiled, message, read_key)

    def _states(self, compiled: Compiled, message: RulesInput, read_key: Callable[[], Row]) -> list[ObjectState]:
        """Return what a message says of each object or record set in it. Without `each` there is exactly one."""
        root, each, rows_of = compiled.plan.root, compiled.plan.each, compiled.rows_of
        if message.body is None:
            return [ObjectState(read_key(), None)]
        rows = rows_of(self.envelope.open(message.body))
        if not root.many:
            return states_of(root, rows) if each else [ObjectState(rows, [rows])]
        if not rows:
            return [] if each and set(root.key) <= set(root.members()) else [ObjectState(read_key(), [])]
        if unsent := set(root.key) - set(root.members()):
            values = read_key().values
            for row in rows if each else rows[:1]:
                row.values.update({field.columns[0]: values[field.columns[0]] for field in unsent})
        return states_of(root, rows) if each else [ObjectState(rows[0], rows)]

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        """Turn PostgreSQL's refusal of a value into `Reject`, so that the message fails with no traceback."""
        try:
            yield
        except Exception as error:  # whichever driver's the link is
            state, said = sqlstate(error) or "", getattr(error, "diag", None)
            if state.startswith("42"):
                self.forget()  # the table has changed, and the next message need not fail for it too
            if said and state.startswith(("22", "23")):
                raise Reject(": ".join(filter(None, [said.message_primary, said.message_detail]))) from None
            raise


def _without_omit_null(spec: Spec) -> Spec:
    fields = {name: _without_omit_null(each) for name, each in spec.fields.items()}
    rule = spec.rule.model_copy(update={"omit_null": False}) if spec.rule.omit_null else spec.rule
    return replace(spec, rule=rule, fields=fields)


def _read_key(root: Entity, message: RulesInput, applier: Applier, earlier: Sequence[ObjectState]) -> Row:
    """Read a message's key. JSON around the values is taken off, unless that very text is the key of a row."""
    if message.key_fields:
        return keys.row_of_named_key(root, message.key_fields)
    key = message.key
    if not keys.is_wrapped(root, key) or registration_number(message.message_id) is not None:
        return keys.row_of_key(root, key)
    assert isinstance(key, str)
    if [owner.types[leaf.columns[0]].kind for _, owner, leaf in keys.key_columns(root)] == ["text"]:
        with suppress(Reject):  # the field's own conversion may refuse the text
            literal = keys.row_of_key(root, key)
            values = keys.key_values(root, literal)
            if any(keys.key_values(root, state.key) == values for state in earlier) or applier.holds(literal):
                return literal
    return keys.row_of_wrapped_key(root, key)


def _spelling(root: Entity, message: RulesInput, state: ObjectState) -> Spelling:
    """Return how a message spells its key, for a table that holds different spellings equal."""
    number, in_body = registration_number(message.message_id), text_of(keys.key_values(root, state.key))
    in_key = in_body if state.rows is None else None
    with suppress(Reject):
        if message.key_fields:
            named = keys.row_of_named_key(root, message.key_fields)
        elif number is None and isinstance(message.key, str) and keys.is_wrapped(root, message.key):
            named = keys.row_of_wrapped_key(root, message.key)
        else:
            named = keys.row_of_key(root, message.key)
        in_key = text_of(keys.key_values(root, named))
    # Another sender's key may have nothing to do with the row.
    trusted = in_key is not None and (number is not None or in_key == in_body)
    return Spelling(message.topic or "", receipts.digest(in_key) if trusted else None, number)


def _narrowed(shape: Shape, source: Shape, link: Link) -> Shape:
    """Return the rules' shape with the source's filters, order and key added, for the table and each part."""
    parts = {relation(part.table, link).sql: part for part in source.branches if part.many}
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
