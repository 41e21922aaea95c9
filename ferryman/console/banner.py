"""Findings as the banner shows them: one line a cause, with a link where the console can mend it."""

from collections.abc import Sequence
from dataclasses import dataclass

from flask import url_for

from ferryman.console.wording import counted
from ferryman.findings import Finding
from ferryman.operations.status_types import EndpointStatus

NAMED = 3


@dataclass(frozen=True)
class Line:
    severity: str
    places: str
    cause: str
    fix: str
    """With an address, the words of the link."""
    address: str | None = None


def lines(findings: Sequence[Finding], endpoints: Sequence[EndpointStatus] = ()) -> list[Line]:
    """A broker that is down stops every producer, and must not push the rest of the page out of sight."""
    known = {str(it): it for it in endpoints}
    places: dict[tuple[str, str, str, str | None], list[str]] = {}
    for it in findings:
        places.setdefault((it.severity, *_advice(it, known.get(it.location))), []).append(it.location)
    return [
        Line(severity, _listed(its), cause, fix, address) for (severity, cause, fix, address), its in places.items()
    ]


def _listed(places: list[str]) -> str:
    return ", ".join(places[:NAMED]) + (f" and {len(places) - NAMED:,} more" if len(places) > NAMED else "")


def _advice(it: Finding, endpoint: EndpointStatus | None) -> tuple[str, str, str | None]:
    """The cause, and the page that stands for the command in the finding's fix."""
    stuck = "failed" if it.severity == "error" else None
    kind, _, quoted = it.location.partition(" ")
    if endpoint and endpoint.failed and "--group-by error" in it.fix:
        held = f", with {endpoint.held:,} more held behind" if endpoint.held else ""
        address = url_for("registers.register", direction=endpoint.direction, name=endpoint.name, status="failed")
        return f"{counted(endpoint.failed, 'message')} failed{held}", "See why", address
    if "ferryman gaps" in it.fix:
        return it.cause, "See the gaps", url_for("gaps.show")
    if "ferryman resume" in it.fix:
        return it.cause, "See the pauses", url_for("controls.show")
    if endpoint and "ferryman verify" in it.fix:
        address = url_for("controls.show", repair=endpoint.name, _anchor="verify")
        return it.cause, "Mend that, then verify and repair", address
    if "ferryman flows" in it.fix:
        return it.cause, "See the runs", url_for("work.listing", section="flows", name=quoted[1:-1], status=stuck)
    if "ferryman jobs" in it.fix and kind == "handler":
        return it.cause, "See the jobs", url_for("work.listing", section="events", name=quoted[1:-1], status=stuck)
    if "ferryman jobs" in it.fix:
        return it.cause, "See the jobs", url_for("work.listing", section="upkeep", status=stuck)
    return it.cause, it.fix[:1].upper() + it.fix[1:], None
