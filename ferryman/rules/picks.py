"""Binding the options that hold paths: `pick` on a field, and `each` at the top of a file."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from ferryman.formats.paths import spelt
from ferryman.formats.plan import OWN_TEXT, Each, Field, Name, PathStep, Pick
from ferryman.formats.scalars import is_same, shown
from ferryman.rules.rule_file import Spec
from ferryman.rules.values import constant_value

Naming = Callable[[str, str], Name]
"""Returns the XML name for a name that may have a prefix, given the namespace of those that have none."""


def _path(spec: Spec, option: str, text: str, naming: Naming, namespace: str) -> tuple[PathStep, ...]:
    names = [name.strip() for name in text.strip().removeprefix("./").strip("/").split("/")]
    if any(name in ("", ".", "..", "@", "*") or "[" in name for name in names):
        raise spec.mistake(option, f'"{text}" is not a path', "write names between slashes, as A/B/C")
    return tuple(
        PathStep(name, naming(name[1:], ""), is_attribute=True)
        if name[0] == "@"
        else PathStep(name, naming(name, namespace))
        for name in names
    )


def each_of(spec: Spec, naming: Naming, namespace: str) -> Each | None:
    """Return where a message holds its objects, if the file says `each`. Raises `Mistakes`."""
    rule = spec.rule
    if rule.each is None:
        return None
    steps = () if rule.each.strip() in (".", "/") else _path(spec, "each", rule.each, naming, namespace)
    named = [naming(name, namespace) for name in (rule.set_element, rule.element) if name]
    root = next((name for name in named if not steps or name != steps[-1].xml), None)
    return Each(steps, root, rule.empty == "ignore", spec.places["each"])


def with_pick(field: Field, spec: Spec, naming: Naming, namespace: str) -> Field:
    """Return the field with its `pick`, and a constant for each value that the pick asks for. Raises `Mistakes`."""
    pick = spec.rule.pick
    if pick is None:
        return field
    if field.place != "element":
        raise spec.mistake("pick", "only an element or an array can repeat", "move pick: to the field around this one")
    if isinstance(pick, str):
        if field.many:
            raise spec.mistake("pick", f"a part takes every row, and not the {pick}", "pick its rows by a value")
        return replace(field, pick=Pick(pick))
    conditions = tuple((_path(spec, "pick", text, naming, namespace), wanted) for text, wanted in pick.items())
    if field.scalar:
        # The element needs room for attributes, so its value moves into a field of its own.
        text = replace(field, name=OWN_TEXT, alias=None, place="text", omit_null=False)
        field = replace(field, columns=(), value=None, entity=None, bare=False, expression=None, fields=(text,))
    fields = field.fields
    for path, wanted in conditions:
        fields = _with_constant(fields, path, wanted, spec)
    entity = field.entity and replace(field.entity, fields=fields)
    return replace(field, pick=Pick(None, conditions), fields=fields, entity=entity)


def _with_constant(fields: tuple[Field, ...], path: Sequence[PathStep], wanted: Any, spec: Spec) -> tuple[Field, ...]:
    """Add the fields that write `wanted` at a path. Those that the rules have already keep their place."""
    step, *rest = path
    if step.is_attribute and rest:
        raise spec.mistake("pick", f"nothing is within the attribute {step.name}", "end the path there")
    found = next((each for each in fields if step.leads_to(each)), None)
    if found is None:
        place = "attribute" if step.is_attribute else "element"
        added = Field(step.name, spec.places["pick"], step.xml, receives=False, nullable=False, place=place)  # type: ignore[arg-type]
        if rest:
            return (*fields, replace(added, fields=_with_constant((), rest, wanted, spec)))
        return (*fields, replace(added, value=constant_value(wanted)))
    if rest and (found.scalar or found.entity or found.omit_null):
        cause = f'the value of {spelt(path)} cannot always be written within "{found.name}"'
        raise spec.mistake("pick", cause, "make that field a group with no omit_null")
    if rest:
        changed = replace(found, fields=_with_constant(found.fields, rest, wanted, spec))
        return tuple(changed if each is found else each for each in fields)
    if found.value and (constant := found.value.constant) is not None:
        sent = found.value.write(constant) if found.value.write else constant
        if not is_same(wanted, sent):
            raise spec.mistake("pick", f'pick asks for {shown(wanted)}, but "{found.name}" is always {shown(sent)}')
    return fields
