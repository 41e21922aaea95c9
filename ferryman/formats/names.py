"""Telling when a name in a message is another spelling of a field's name, or looks like a mistake for it."""

import re
from difflib import SequenceMatcher
from functools import lru_cache

from ferryman.formats.plan import Field, Misfit
from ferryman.formats.scalars import shown

_ALIKE = 0.85
_LONGEST = 200


@lru_cache(4096)
def _squashed(name: str) -> str:
    return re.sub(r"[\s_.@-]", "", name).casefold() or name


def squashed(name: str) -> str:
    """Return what `FirstName`, `first_name` and `First-Name` have in common."""
    return _squashed(name) if len(name) <= _LONGEST else name


@lru_cache(4096)
def _is_near(given: str, wanted: str) -> bool:
    # Address1 and Address2 are two fields, and not one misspelt. So are CdtrAcct and DbtrAcct.
    if given[:1] != wanted[:1] or re.findall(r"\d+", given) != re.findall(r"\d+", wanted):
        return False
    return sorted(given) == sorted(wanted) or SequenceMatcher(None, given, wanted).ratio() >= _ALIKE


def is_near_miss(given: str, field: Field) -> bool:
    """Return whether an unknown name nearly matches that of a field which is read, or is the name of its column."""
    if not field.receives or len(given) > _LONGEST:
        return False
    name = squashed(given)
    return name in map(squashed, field.columns) or _is_near(name, squashed(field.xml.local))


def near_miss(given: str, absent: Field) -> Misfit:
    """Return the error for a message that lacks a field, and has an unknown name for which `is_near_miss` holds."""
    return Misfit(
        f'"{absent.label}" is absent, and the rules have no field {shown(given)}; '
        f"if those are two fields, add {given}: {{ignore: true}} to the rules"
    )
