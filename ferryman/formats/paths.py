"""Following the paths of `each` and `pick` through a body, whatever its format."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from ferryman.errors import Reject
from ferryman.findings import Finding
from ferryman.formats.plan import PARENT, Convert, Field, Misfit, PathStep, Pick, Plan
from ferryman.formats.scalars import is_same, shown
from ferryman.formats.yaml_file import Mistakes

Children = Callable[[Any, PathStep], list[Any] | None]
"""Returns what a node holds under one name. That is `[]` if it says there is none, and None if it is silent."""


def picked(field: Field, candidates: list[Any], children: Children, value_of: Convert) -> list[Any]:
    """Return the occurrences of a repeated name that a field's `pick` chooses: at most one, unless it is a part.

    Args:
        field: A field that has a `pick`.
        candidates: Every occurrence, as the format's own nodes.
        children: Leads from a node to those within it.
        value_of: Gives the value of a node at the end of a path.
    """
    pick = field.pick
    assert pick
    if pick.position:
        return candidates[:1] if pick.position == "first" else candidates[-1:]

    def has(node: Any, path: Sequence[PathStep], wanted: Any) -> bool:
        if not path:
            return is_same(wanted, value_of(node))
        return any(has(child, path[1:], wanted) for child in children(node, path[0]) or ())

    found = [node for node in candidates if all(has(node, path, wanted) for path, wanted in pick.conditions)]
    if len(found) > 1 and not field.many:
        tests = " and ".join(f"{spelt(path)} = {shown(wanted)}" for path, wanted in pick.conditions)
        raise Misfit(f"{len(found)} of them have {tests}; add a condition to pick:, or read them all with rows:")
    return found


def spelt(path: Sequence[PathStep]) -> str:
    """Return a path as a rules file writes it."""
    return "/".join(step.name for step in path)


def levels(plan: Plan) -> list[tuple[Field, ...]]:
    """Return the fields of the object itself, then those that `..` reads of each level around it."""
    found, fields = [], plan.root.fields
    while fields:
        found.append(tuple(each for each in fields if each.place != "parent"))
        fields = next((each.fields for each in fields if each.place == "parent"), ())
    return found


def objects(
    plan: Plan, top: Any, steps: Sequence[PathStep], children: Children, readers: Sequence[Convert]
) -> list[dict[str, Any]]:
    """Return the document of every object at the end of the path of `each`.

    Args:
        plan: Rules that have `each`.
        top: The node at which the path starts.
        steps: The path.
        children: Leads from a node to those within it.
        readers: For each of `levels`, the function from a node to its document. Each node is read once.
    """
    assert plan.each
    answers: dict[int, bool] = {}

    def walk(node: Any, depth: int, above: Any) -> Iterator[dict[str, Any]]:
        level = len(steps) - depth
        document = readers[level](node) if level < len(readers) else None
        if document is not None and above is not None:
            document = document | {PARENT: above}
        if not level:
            yield document or {}
            return
        inner = None
        index = None
        try:
            inner = children(node, steps[depth])
            if inner is not None:
                answers[depth] = answers.get(depth, False) or not inner
            for index, child in enumerate(inner or ()):  # noqa: B007
                yield from walk(child, depth + 1, document)
        except Misfit as error:
            is_listed = index is not None and len(inner or ()) > 1
            raise (error.within(index or 0) if is_listed else error).within(steps[depth].name) from None

    found = list(walk(top, 0, None))
    says_so = any(answers.values())
    if not (found or says_so or (plan.each.may_be_empty and (answers or len(steps) == 1))):
        fix = "" if plan.each.may_be_empty else "; if a message may hold no object, add empty: ignore"
        raise Reject(f"the body has nothing at {spelt(steps[: len(answers) + 1])}, where each: looks{fix}")
    return found


def enclosed(plan: Plan, steps: Sequence[PathStep], repeats: bool) -> tuple[Plan, Convert]:
    """Describe the whole body of rules that have `each` as one object, for writing it and for its schema.

    Args:
        plan: Rules that have `each`.
        steps: The path from the top of the body to its objects.
        repeats: Whether the levels on the way may repeat too.

    Returns:
        The plan of that object, and the function from the rules' document to its document.
    """
    root, (own, *around) = plan.root, levels(plan)
    if len(around) > len(steps):
        cause = f'"{PARENT}" is nested deeper than the path of each: is long'
        raise Mistakes([Finding(root.location, cause, "begin the path at the top of the body")])
    fields = own
    for level, step in enumerate(reversed(steps)):
        inner = Field(step.name, root.location, step.xml, fields=fields, nullable=False, required=level > 0)
        if not level and root.many:
            inner = replace(inner, entity=replace(root, fields=own))
        elif not level or repeats:
            inner = replace(inner, pick=Pick("first"))
        fields = (*(around[level] if level < len(around) else ()), inner)

    def enclose(document: Any) -> Any:
        rows = document if root.many else [document]
        above = rows[0].get(PARENT, {}) if rows else {}
        if any(row.get(PARENT, {}) != above for row in rows):
            raise Misfit(f'the rows of the set differ in the fields under "{PARENT}", which are written once')
        rows = [_without_parent(row) for row in rows]
        document = rows if root.many else rows[0]
        for step in reversed(steps):
            document, above = _without_parent(above) | {step.name: document}, above.get(PARENT, {})
        return document

    return replace(plan, root=replace(root, fields=fields, many=not steps and root.many), each=None), enclose


def _without_parent(document: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in document.items() if name != PARENT}
