"""The Controls, Settings and Audit pages, and the forms on them."""

from flask import Blueprint, render_template, request, url_for
from werkzeug import Response

from ferryman.config.monitoring import FINISHED_WORK
from ferryman.console import context, spelling
from ferryman.console.wording import counted
from ferryman.errors import FerrymanError
from ferryman.jobs.kinds import Started
from ferryman.operations import alerts, audit, backfill, controls, jobs, verify
from ferryman.operations.jobs import JobFilter
from ferryman.operations.shown import seal

pages = Blueprint("controls", __name__)


@pages.get("/controls")
def show() -> str:
    """Show the pauses, the workers and the latest backfills and verifications."""
    settings = context.settings()
    return render_template(
        "controls.html",
        status=context.watch().status(),
        targets=controls.targets(settings),
        sourced=[producer.name for producer in settings.producers if producer.captures],
        verifiable=verify.verifiable(settings),
        verifiable_consumers=verify.verifiable_consumers(settings),
        backfill=context.text("backfill"),
        repair=context.text("repair"),
        recent=jobs.list_jobs(JobFilter(kinds=("backfill", "verify", "bulk")), 8),
    )


def _stages() -> list[str]:
    return [stage] if (stage := context.text("stage")) else []


@pages.post("/controls/pause")
def pause() -> Response | str:
    """Pause a target. If that would drop changes, name the producers and ask first."""
    target, reason = context.text("target") or "*", context.text("reason")
    losing = controls.losing_changes(context.settings(), _stages(), target)
    if losing and context.text("shown") != seal(losing):
        fields = [("target", target), ("stage", "register"), ("reason", reason or ""), ("shown", seal(losing))]
        return render_template("confirm_pause.html", subject=controls.subject_of(target), losing=losing, fields=fields)
    if not (made := controls.pause(_stages(), target, by=context.administrator(), reason=reason)):
        return context.done("That was paused already.", url_for(".show"), "warn")
    return context.done(f"Paused {controls.in_words(made)[0]}.", url_for(".show"))


@pages.post("/controls/resume")
def resume() -> Response:
    """Lift the pauses that the page showed, and say which others still hold the target."""
    shown = request.form.getlist("pause") or None
    lifted = controls.resume(_stages(), context.text("target"), by=context.administrator(), shown=shown)
    said = f"Resumed {'; '.join(controls.in_words(lifted))}." if lifted else "That pause had been lifted already."
    if len(said) > 150:
        said = f"Lifted {counted(len(lifted), 'pause')}."
    if left := controls.still_holding(context.text("target"), _stages()):
        said += f" Still paused: {'; '.join(controls.in_words(left))}."
    return context.done(said, url_for(".show"), "good" if lifted and not left else "warn")


@pages.post("/controls/workers")
def workers() -> Response:
    """Set a stage's maximum of workers."""
    stage, maximum = context.text("stage") or "", context.number("maximum")
    controls.set_max_workers(stage, maximum, by=context.administrator())
    return context.done(f"The maximum for {stage} is now {maximum or 'as in the settings'}.", url_for(".show"))


@pages.post("/controls/backfill")
def start_backfill() -> Response:
    """Start a backfill, and go to its job's page."""
    producer, to = context.text("producer") or "", (context.text("to") or "").strip() or None
    return _started(backfill.start_backfill(context.settings(), producer, to, by=context.administrator()))


@pages.post("/controls/verify")
def start_verify() -> Response:
    """Start a verification, and go to its job's page."""
    producer, repair = context.text("producer") or "", bool(context.text("repair"))
    settings, by = context.settings(), context.administrator()
    if consumer := context.text("consumer"):
        return _started(verify.start_verify_consumer(settings, consumer, repair, by=by))
    return _started(verify.start_verify(settings, producer, repair, by=by))


def _started(started: Started) -> Response:
    said = "The job has started." if started.new else "This job is under way already."
    return context.done(said, url_for("work.job", number=started.id), "good" if started.new else "warn")


@pages.post("/settings/test-alert")
def test_alert() -> Response:
    """Send a test alert to every address."""
    if faults := alerts.send_test(context.settings(), by=context.administrator()):
        raise FerrymanError("; ".join(fault.cause for fault in faults))
    return context.done("Every address took the test alert.", url_for(".settings"))


@pages.get("/settings")
def settings() -> str:
    """Show the settings, with their secrets masked."""
    its = context.settings()
    apart = ("brokers", "producers", "consumers", "events", "retention")
    keep = its.retention
    periods = {name: getattr(keep, name) for name in spelling.options(keep, leave_out=("jobs", "runs"), defaults=True)}
    for name, given in (("jobs", keep.jobs), ("runs", keep.runs)):
        periods |= {f"{status} {name}": period for status, period in {**FINISHED_WORK, **given}.items()}
    return render_template(
        "settings.html",
        general=spelling.options(its, leave_out=apart, defaults=True),
        retention={name: spelling.spelt(period) if period else "for ever" for name, period in periods.items()},
        brokers={name: broker.describe() for name, broker in its.brokers.items()},
        declared=[
            (it, spelling.options(it, leave_out=("name",))) for it in (*its.producers, *its.consumers, *its.events)
        ],
        addresses=len(its.alerts),
    )


@pages.get("/audit")
def acts() -> str:
    """Show a page of the audit log."""
    found = audit.acts(context.number("before"), context.PAGE_ROWS + 1)
    older = found[-2].id if len(found) > context.PAGE_ROWS else None
    return render_template("audit.html", acts=found[: context.PAGE_ROWS], older=older)
