"""The banner of findings: one line for each cause, with a link to the page where it can be mended."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from flask import url_for

from ferryman.console import context
from ferryman.findings import Finding
from ferryman.operations.verify import verifiable

NAMED = 3
_COMMAND = re.compile(r"`ferryman (messages|discard|gaps|resume|verify|backfill|flows|jobs)\b([^`]*)`")


class PageLink(NamedTuple):
    """A link to the page that does what a command would."""

    words: str
    address: str


@dataclass(frozen=True)
class Line:
    """One line of the banner. It stands for all the findings that differ only in their location."""

    severity: str
    places: str
    cause: str
    fix: str
    """Empty if the link says it all."""
    link: PageLink | None


def lines(findings: Sequence[Finding]) -> list[Line]:
    """Merge the findings by cause, so that a broker which stops every producer takes one line and not the page."""
    places: dict[tuple[str, str, str, PageLink | None], list[str]] = {}
    for it in findings:
        command = _COMMAND.search(it.fix)
        link = command and _link(it, command[1], command[2].split())
        fix = "" if link and it.fix.startswith(("run `", "see `")) else it.fix[:1].upper() + it.fix[1:]
        places.setdefault((it.severity, it.cause, fix, link), []).append(it.location)
    return [Line(severity, _listed(its), cause, fix, link) for (severity, cause, fix, link), its in places.items()]


def _listed(places: list[str]) -> str:
    return ", ".join(places[:NAMED]) + (f" and {len(places) - NAMED:,} more" if len(places) > NAMED else "")


def _link(it: Finding, command: str, arguments: list[str]) -> PageLink | None:
    """Return the link that stands for the command in a finding's fix."""
    kind, _, quoted = it.location.partition(" ")
    name, stuck = quoted[1:-1], "failed" if it.severity == "error" else None
    if command in ("messages", "discard") and kind in ("producer", "consumer"):
        status = dict(pairwise(arguments)).get("--status", "failed")
        direction = "outgoing" if kind == "producer" else "incoming"
        address = url_for("registers.register", direction=direction, name=name, status=status)
        return PageLink("See why" if command == "messages" else "See the messages", address)
    if command == "gaps":
        return PageLink("See the gaps", url_for("gaps.show"))
    if command == "resume":
        return PageLink("See the pauses", url_for("controls.show"))
    if command == "verify" and kind == "producer" and name in verifiable(context.settings()):
        return PageLink("Verify and repair", url_for("controls.show", repair=name, _anchor="verify"))
    if command in ("verify", "backfill") and kind == "producer":
        return PageLink("Start a backfill", url_for("controls.show", backfill=name, _anchor="backfill"))
    if command == "flows":
        return PageLink("See the runs", url_for("work.listing", section="flows", name=name, status=stuck))
    if command == "jobs" and kind == "handler":
        return PageLink("See the jobs", url_for("work.listing", section="events", name=name, status=stuck))
    if command == "jobs":
        return PageLink("See the jobs", url_for("work.listing", section="upkeep", status=stuck))
    return None
