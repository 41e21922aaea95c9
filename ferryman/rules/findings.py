"""What `ferryman check` says of rules, formats, stylesheets and contracts."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import combinations

from ferryman.config.endpoints import Endpoint, Producer
from ferryman.config.settings import Settings
from ferryman.errors import FerrymanError
from ferryman.findings import Finding
from ferryman.formats import json_format, json_layout
from ferryman.formats.plan import Entity, Plan, descendants
from ferryman.formats.scalars import text_of
from ferryman.formats.syntax import format_named
from ferryman.formats.wire_body import WireBody
from ferryman.formats.yaml_file import Mistakes
from ferryman.rules.converter import Converter
from ferryman.rules.endpoints import converter_of, envelope_of, format_of, rules_of
from ferryman.store.capture import documents, expressions
from ferryman.store.capture.catalog import quoted
from ferryman.store.connection.database import DATABASE_ERRORS, is_outage
from ferryman.store.connection.link import db


def findings(settings: Settings) -> list[Finding]:
    """Return what is wrong with the endpoints' rules, formats, stylesheets and contracts.

    If any endpoint has rules, `ferryman.database` must be connected.
    """
    found: list[Finding] = []
    for endpoint in (*settings.producers, *settings.consumers):
        with _noting(found, endpoint):
            format_named(format_of(endpoint))
        with _noting(found, endpoint):
            found.extend(_of_stylesheet(endpoint, envelope_of(endpoint)))
        with _noting(found, endpoint):
            for rules in rules_of(endpoint):
                with _noting(found, endpoint):
                    found.extend(_of_rules(endpoint, converter_of(endpoint, rules)))
    return list(dict.fromkeys(found))


@contextmanager
def _noting(found: list[Finding], endpoint: Endpoint) -> Iterator[None]:
    """Add an error in the block to the findings, and go on after it."""
    try:
        yield
    except Mistakes as error:
        found += error.findings
    except FerrymanError as error:
        found.append(Finding.of(str(endpoint), error))


def _of_stylesheet(endpoint: Endpoint, envelope: WireBody) -> Iterator[Finding]:
    for warning in envelope.stylesheet.warnings if envelope.stylesheet else ():
        yield Finding.of(str(endpoint), warning, "warning")


def _of_rules(endpoint: Endpoint, converter: Converter) -> Iterator[Finding]:
    converter.forget()
    plan = converter.compiled().plan
    converter.syntax.writer(plan)
    is_xml = converter.syntax.CONTENT_TYPE == "application/xml"
    yield from plan.warnings
    is_built_in = is_xml or converter.syntax is json_format
    if not is_built_in and (plan.each or not json_layout.is_plain(plan.root.fields)):
        cause = "each, pick, name and item work only if its own format carries them out"
        yield Finding(str(endpoint), cause, "see Plan.each and Field.pick, or use JSON or XML", "warning")
    yield from _filters(converter, plan)
    yield from _of_stylesheet(endpoint, converter.envelope)
    for contract in (converter.envelope.contract, envelope_of(endpoint).contract):
        if contract and not converter.envelope.stylesheet and (contract.format == "xml") != is_xml:
            cause = f"no body of these rules can keep the contract {contract.path}"
            yield Finding(str(endpoint), cause, f'set format="{contract.format}"')
    if isinstance(endpoint, Producer):
        yield from _outgoing(endpoint, converter, plan, is_xml)
        return
    yield from plan.incoming_faults
    if plan.presumed_set:
        cause = f'({", ".join(plan.root.by)}) is not unique in "{plan.root.table.name}", so only record sets apply'
        yield Finding(plan.root.location, cause, "add a unique index, or write by: for match:", "warning")
    if plan.each and endpoint.keep == "latest":
        cause = 'with keep="latest" a message supersedes the earlier ones of its key, whichever objects they hold'
        yield Finding(plan.each.location, cause, f"drop keep= from {endpoint}, unless each message is whole", "warning")
    yield from _unfilled(plan.root)
    yield from _unchecked(converter, plan)
    yield from _rival_parts(plan)
    for spec in converter.spec.walk():
        for sent, count in Counter(it for codes in spec.codes.values() for it in set(map(text_of, codes))).items():
            if count > 1 and spec.rule.only != "out":
                cause = f'"{sent}" stands for {count} values, so a message that has it will fail'
                yield Finding(spec.places["values"], cause, "mark the field only: out", "warning")


def _unchecked(converter: Converter, plan: Plan) -> Iterator[Finding]:
    """Recommend `strict` where a message could contradict the rules unnoticed, unless the file has chosen."""
    if converter.spec.has("strict"):
        return
    fix = "add strict: true to the top of the file, to fail it"
    for entity in plan.root.with_branches():
        read = [each for each in entity.members() if each.receives]
        linked = {name for each in read if each.entity for name in each.columns}
        linked.update(entity.by if entity.many and entity.to else ())
        for each in read:
            if each.is_constant or (each.value and linked.intersection(each.columns)):
                what = "its constant" if each.is_constant else "the row that its column links to"
                cause = f'a message in which "{each.label}" contradicts {what} is applied all the same'
                yield Finding(each.location, cause, fix, "warning")
                return


def _rival_parts(plan: Plan) -> Iterator[Finding]:
    """Yield a warning for parts that own the same rows, since storing one deletes what the other has stored."""
    for entity in plan.root.with_branches():
        parts = [(each, each.entity) for each in entity.members() if each.entity and each.many and each.receives]
        for (first, one), (second, other) in combinations(parts, 2):
            is_same = (one.table.oid, one.by) == (other.table.oid, other.by)
            if is_same and (one.where == other.where or not (one.where and other.where)):
                cause = f'"{second.name}" replaces the rows of "{one.table.name}" that "{first.name}" stores'
                yield Finding(second.location, cause, "give each part a where: that tells its rows apart", "warning")


def _unwatched(plan: Plan, tree: documents.Tree) -> Iterator[Finding]:
    """Yield a warning for each `sql` that reads a table whose changes do not send the object."""
    watched = {path[-1].table.oid for path in tree.watched()}
    for each in descendants(plan.root.fields):
        if each.expression and each.sends:
            known = watched | {table.oid for table in each.expression.scope}
            read = expressions.tables_read(each.expression.sql, each.expression.scope, db)
            for name in sorted(name for name, oid in read.items() if oid not in known):
                cause = f'"{each.name}" reads "{name}", but a change to that table does not send the object'
                yield Finding(each.location, cause, "make it a part, or a reference with follow: true", "warning")


def _filters(converter: Converter, plan: Plan) -> Iterator[Finding]:
    """Yield a finding for each `where` that PostgreSQL refuses."""
    places = {spec.rule.where: spec.places["where"] for spec in converter.spec.walk() if spec.rule.where}
    for entity in plan.root.with_branches():
        if entity.where:
            try:
                with db.atomic():
                    db.run(
                        f"select from {entity.table.sql} {quoted(entity.table.name)} where ({entity.where}\n) limit 0"
                    )
            except DATABASE_ERRORS as error:
                if is_outage(error):
                    raise
                yield Finding(places[entity.where], f"where: {str(error).splitlines()[0]}", "name this table's columns")


def _outgoing(producer: Producer, converter: Converter, plan: Plan, is_xml: bool) -> Iterator[Finding]:
    """Yield what keeps a producer's messages from being captured, or from being read back by the same rules."""
    root, rule = plan.root, converter.spec.rule
    if producer.captures:
        try:
            tree = documents.resolve(converter.shape())
        except FerrymanError as error:
            yield Finding.of(root.location, error)
            return
        yield from _unwatched(plan, tree)
        key = tuple(column.name for column in tree.by)
        if key != (written := tuple(root.table.column(name).name for name in rule.by or rule.match)):
            cause = f"its key is ({', '.join(key)}), but a consumer of these rules would read ({', '.join(written)})"
            fix = f"write by: [{', '.join(key)}] in the rules" if root.many else "drop key=, or change match:"
            yield Finding(str(producer), cause, fix, "warning")
    for each in descendants(root.fields) if is_xml else ():
        filled = each.scalar and (each.scalar.constant, each.scalar.default) != (None, None)
        if each.place == "attribute" and each.columns and each.nullable and not (each.omit_null or filled):
            cause = f'an attribute cannot be null, so clearing "{each.name}" would not reach the other side'
            yield Finding(each.location, cause, "add omit_null: true on both sides", "warning")


def _unfilled(entity: Entity, creates: bool = True) -> Iterator[Finding]:
    """Yield a warning for each table whose new rows need a column that no field gives."""
    fields = [each for each in entity.members() if each.receives]
    filled = {name for each in fields for name in each.columns} | set(entity.by if entity.many else ())
    needed = [
        column.name
        for column in entity.table.columns
        if not (column.nullable or entity.types[column.name].default or column.name in filled)
    ]
    if needed and creates and not any(each.value and each.value.read and not each.columns for each in fields):
        cause = f'a new row of "{entity.table.name}" needs {", ".join(needed)}, which no field gives'
        yield Finding(entity.location, cause, "add a field, perhaps with constant:", "warning")
    for each in fields:
        if each.entity:
            yield from _unfilled(each.entity, creates and (each.many or each.entity.missing == "create"))
