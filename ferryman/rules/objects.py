"""Under `each`, one message holds many objects. Here its rows become one state for each of them."""

from collections.abc import Sequence

from ferryman.errors import Reject
from ferryman.formats.plan import Entity
from ferryman.formats.scalars import shown
from ferryman.rules.applying import ObjectState
from ferryman.rules.incoming import Row
from ferryman.rules.keys import key_columns, key_values


def states_of(root: Entity, rows: Sequence[Row]) -> list[ObjectState]:
    """Return a state for each key among the rows. The rows of a record set that share a key make one set.

    Raises `Reject` if two objects have one key and differ, since one would overwrite the other.
    """
    by_key: dict[tuple[object, ...], list[Row]] = {}
    for row in rows:
        values = key_values(root, row)
        group = by_key.setdefault(tuple(repr(it) if isinstance(it, dict | list) else it for it in values), [])
        if root.many or not group:
            group.append(row)
        elif row != group[0]:
            pairs = zip(key_columns(root), values, strict=True)
            key = ", ".join(f"{leaf.label} = {shown(value)}" for (*_, leaf), value in pairs)
            raise Reject(f"two different objects in the message have {key}; match: must tell them apart")
    return [ObjectState(group[0], group) for group in by_key.values()]
