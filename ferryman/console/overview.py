"""The Overview page."""

from collections import Counter
from dataclasses import dataclass

from flask import Blueprint, render_template

from ferryman.console import context
from ferryman.console.charts import RANGES, charts
from ferryman.operations.status_types import EndpointStatus, Status

pages = Blueprint("overview", __name__)


@dataclass(frozen=True)
class Side:
    """The counts of all producers, or of all consumers, added up."""

    endpoints: list[EndpointStatus]
    counts: Counter[str]
    last_hour: Counter[str]
    paused: Counter[str]
    """By stage, how many of them."""
    capped: bool
    lag: int | None


def _side(status: Status, kind: str) -> Side:
    its = [it for it in status.endpoints if it.kind == kind]
    lags = [it.lag for it in its if it.lag is not None]
    return Side(
        its,
        sum((Counter(it.counts) for it in its), Counter()),
        sum((Counter(it.last_hour) for it in its), Counter()),
        Counter(stage for it in its for stage in it.paused),
        any(it.capped for it in its),
        sum(lags) if lags else None,
    )


@pages.get("/")
def show() -> str:
    """Show the findings, the counts at each stage, and the charts."""
    status = context.watch().status()
    over = given if (given := context.text("over")) in RANGES else "hour"
    return render_template(
        "overview.html",
        status=status,
        stages={stage.name: stage for stage in status.stages},
        outgoing=_side(status, "producer"),
        incoming=_side(status, "consumer"),
        charts=charts(over),
        over=over,
        ranges=RANGES,
    )
