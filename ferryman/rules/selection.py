"""Choosing some of the fields of a plan, by name or by group."""

from collections.abc import Iterable
from dataclasses import replace

from ferryman.errors import FerrymanError, suggestion
from ferryman.formats.plan import Field, Plan


def chosen(fields: tuple[Field, ...], names: Iterable[str]) -> tuple[Field, ...]:
    """Return the fields that have these names, in the order of the rules.

    `Lines` names the whole of that field, and `Lines.Sku` one field within it.
    """
    known = {each.name: each for each in fields}
    whole: set[str] = set()
    inner: dict[str, list[str]] = {}
    for name in names:
        first, _, rest = (name, "", "") if name in known else name.partition(".")
        if first not in known or (rest and (known[first].bare or not known[first].fields)):
            raise FerrymanError(f'the rules have no field "{name}"{suggestion(first, known.keys() - {first})}')
        if rest:
            inner.setdefault(first, []).append(rest)
        else:
            whole.add(first)
    narrowed = {name: _holding(known[name], chosen(known[name].fields, rest)) for name, rest in inner.items()}
    return tuple(
        each if name in whole else narrowed[name] for name, each in known.items() if name in whole or name in narrowed
    )


def _holding(parent: Field, fields: tuple[Field, ...]) -> Field:
    return replace(parent, fields=fields, entity=parent.entity and replace(parent.entity, fields=fields, key=()))


def narrowed_to(plan: Plan, fields: Iterable[str], groups: Iterable[str]) -> Plan:
    """Return the plan with only the named fields and groups, or the whole plan if none is named."""
    names = list(fields)
    for group in groups:
        if group not in plan.groups:
            raise FerrymanError(f'the rules have no group "{group}"{suggestion(group, plan.groups)}')
        names += plan.groups[group]
    return replace(plan, root=replace(plan.root, fields=chosen(plan.root.fields, names), key=())) if names else plan
