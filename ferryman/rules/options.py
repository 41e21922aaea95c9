"""Where each option of a rules file belongs, and when it has no effect there."""

from collections.abc import Iterator

from ferryman.findings import Finding
from ferryman.formats.plan import Entity, Field
from ferryman.rules.rule_file import Spec

_XML = {"namespace", "namespaces"}
_FIELD = {"only", "omit_null", "name", "pick"} | _XML
_ROWS = {"rows", "by", "match", "fields", "where", "order_by", "element"}
_FILE = {"table", "tombstone", "set", "unknown", "strict", "suppress", "groups", "set_element", "each", "empty"} | _XML
_CONVERSIONS = ("values", "format", "epoch", "decimal", "thousands", "round", "timezone", "default")
_REFERENCE = {"column", "table", "to", "match", "fields", "missing", "timeout", "follow", "attribute"}
_ALLOWED = {
    "the top of a file": _FILE | _ROWS,
    "a part": _FIELD | _ROWS | {"to", "wrap", "item"},
    "a reference": _FIELD | _REFERENCE,
    "a group of fields": _FIELD | {"fields"},
    "a plain field": _FIELD | {"column", "sql", "constant", "function", "attribute", "text", *_CONVERSIONS},
    "an ignored field": {"ignore", "name", "attribute"} | _XML,
}


def misplaced(spec: Spec, kind: str) -> Iterator[Finding]:
    """Yield a mistake for each option that this kind of rule, such as "a part", does not take."""
    for option in sorted(spec.own - _ALLOWED[kind]):
        homes = " or ".join(home for home, allowed in _ALLOWED.items() if option in allowed)
        fix = "for an array of plain values, write item:" if (option, kind) == ("column", "a part") else ""
        yield spec.finding(option, f"{option} does not apply to {kind}", fix or f"it belongs to {homes}")


def _idle(spec: Spec, reasons: dict[str, str]) -> Iterator[Finding]:
    for option in sorted(spec.own & reasons.keys()):
        yield Finding(spec.places[option], f"{option} has no effect, because {reasons[option]}", "remove it", "warning")


def idle_in_field(spec: Spec, field: Field, has_scale: bool) -> Iterator[Finding]:
    """Yield a warning for each option that the field's other options, or its column, leave without effect."""
    rule, reasons = spec.rule, {}
    if rule.missing != "wait":
        reasons["timeout"] = "only missing: wait waits"
    if rule.only == "out":
        reasons |= dict.fromkeys(("missing", "timeout"), "the field is never read")
    if rule.only == "in":
        reasons |= dict.fromkeys(("follow", "order_by"), "the field is never sent")
    if not rule.wrap:
        reasons["element"] = "with wrap: false the rows have the field's own name"
    if rule.attribute:
        reasons["text"] = "the field is an attribute"
    if rule.text and not rule.attribute:
        reasons["namespace"] = "a text has no name"
    if not has_scale:
        reasons["round"] = "the field stores no number with a fixed count of decimal places"
    if spec.has("constant"):
        reasons |= dict.fromkeys(("default", "omit_null"), "a constant is never null")
    if rule.values or rule.function:
        reasons |= dict.fromkeys(("decimal", "thousands"), "values: or function: converts the field")
    if field.value and not (rule.column or rule.sql):
        reasons |= dict.fromkeys(_CONVERSIONS, "the field has no column")
        reasons |= {"constant": "the function gives the value"} if rule.function else {}
    if not (field.value or field.entity or any(map(Field.carries_data, field.fields))):
        reasons["omit_null"] = "the group holds only constants"
    yield from _idle(spec, reasons)


def idle_at_top(spec: Spec, root: Entity) -> Iterator[Finding]:
    """Yield a warning for each option without effect at the top of a file, or in a field because of where it stands."""
    reasons = {} if spec.has("each") else {"empty": "it goes with each:"}
    if not root.many:
        reasons["order_by"] = "the file describes one row, and not a record set"
        reasons |= {} if spec.has("each") else {"set_element": reasons["order_by"]}
    yield from _idle(spec, reasons)
    for entity in root.with_branches():
        for each in entity.fields:
            if each.omit_null and (each.required or each.place == "text"):
                why = "the row is found by this field" if each.required else "its element stands for the whole row"
                yield Finding(each.location, f"omit_null has no effect, because {why}", "remove it", "warning")
