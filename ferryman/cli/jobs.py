"""`ferryman jobs` and `ferryman flows`. A flow's run is a job, so the two share `list`, `requeue` and `discard`."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any

import click

from ferryman.cli.output import confirm, counted, deployment, json_option, print_json, say, table, until_confirmed
from ferryman.cli.triage import dry_run_option, yes_option
from ferryman.errors import FerrymanError, storable
from ferryman.jobs.kinds import KINDS
from ferryman.operations import audit, job_actions
from ferryman.operations import jobs as operating
from ferryman.operations.job_actions import Action
from ferryman.operations.jobs import STATUSES, JobFilter, JobState
from ferryman.store.jobs.job_table import to_json

CHUNK = 1000


class _JobId(click.IntRange):
    """A job's id, which may be written as the console prints it: `#3`."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        digits: Any = str(value).strip().removeprefix("#")
        return super().convert(digits, param, ctx)


job_id = _JobId(1, 2**63 - 1)


@dataclass(frozen=True)
class Listing:
    """What differs between `jobs` and `flows` in the commands that they share."""

    noun: str
    name: str
    """What the option and the field for a job's name are called."""
    kinds: Sequence[str]
    headings: Sequence[str]
    cells: Callable[[JobState], Sequence[object]]


def first_line(job: JobState) -> str:
    return (job.error or "").partition("\n")[0]


def status_of(job: JobState) -> str:
    return job.shown_status + " (slowed)" * job.slowed + " (paused)" * bool(job.held_by)


def progress_of(job: JobState) -> str:
    return "" if job.done is None else f"{job.done:,}" + (f" of {job.total:,}" if job.total is not None else "")


def print_job(job: JobState) -> None:
    """Print a job's fields, its journal and its error."""
    facts = {
        "id": str(job.id),
        "flow" if job.kind == "flow" else "handler" if job.kind == "event" else job.kind: job.name,
        "event": job.event,
        "status": status_of(job),
        "held": job.held_by,
        "key": job.key if job.kind == "flow" else None,
        "step": job.step,
        "progress": progress_of(job),
        "params": to_json(job.params),
        "result": job.result and to_json(job.result),
        "pool": job.pool,
        "created": job.created_at,
        "due": job.due_at,
        "finished": job.finished_at,
    }
    acts = [
        (act["event"].replace("_", " "), f"by {act['by']} at {act['at']}" if "by" in act else f"at {act['at']}")
        for act in job.journal or ()
    ]
    table(["", ""], [*((name, value) for name, value in facts.items() if value), *acts])
    if job.error:
        say(f"\n{job.error}")


def add_commands(group: click.Group, listing: Listing) -> None:
    """Add `list`, `requeue` and `discard` to a group."""
    noun = listing.noun

    @group.command("list", help=f"List {noun}s, the newest first.")
    @_choosing(listing)
    @click.option("--limit", type=click.IntRange(1, 2**31), help="By default 100 in a table, and all as JSON.")
    @json_option
    def list_(chosen: JobFilter, limit: int | None, as_json: bool) -> None:
        if not as_json:
            found = operating.list_jobs(chosen, limit or 100)
            table(listing.headings, map(listing.cells, found)) if found else say(f"no {noun}s")
            return
        left = limit or 2**63
        while left and (page := operating.list_jobs(chosen, min(left, CHUNK))):
            for job in page:
                print_json(job, **{listing.name: job.name})
            chosen, left = replace(chosen, before=page[-1].id), left - len(page)

    requeue = add_action(group, listing, "requeue", f"Let {noun}s go on from where they stopped.")
    add_action(group, listing, "discard", f"Cancel unfinished {noun}s.")
    if noun == "run":
        from_ = click.Option(["--from", "from_step"], type=storable, metavar="ID", help="Go on from an earlier step.")
        requeue.params.append(from_)


def add_action(group: click.Group, listing: Listing, name: str, purpose: str) -> click.Command:
    """Add the command for one action on jobs, and return it so that it can be given options of its own."""

    @group.command(name, help=f"{purpose} Only {Action(name).usual_status} ones, unless given ids or --status.")
    @_choosing(listing)
    @dry_run_option
    @yes_option
    @json_option
    def command(
        chosen: JobFilter, dry_run: bool, yes: bool, as_json: bool, from_step: str | None = None, **options: Any
    ) -> None:
        _act(Action(name, from_step, **options), listing.noun, chosen, dry_run, yes, as_json)

    return command


def _choosing(listing: Listing) -> Callable[[Callable[..., None]], Callable[..., None]]:
    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @click.argument("ids", nargs=-1, type=job_id)
        @click.option("--status", "statuses", multiple=True, type=click.Choice(STATUSES, case_sensitive=False))
        @click.option(f"--{listing.name}", "name", type=storable, metavar="NAME")
        @click.option("--event", type=storable, metavar="NAME")
        @click.option("--step", type=storable, metavar="ID", hidden=listing.noun != "run")
        @click.option("--error", type=storable, metavar="TEXT", help="A part of the error.")
        @wraps(command)
        def chosen(**options: Any) -> None:
            deployment()
            given = {name: options.pop(name) for name in ("ids", "statuses", "name", "event", "step", "error")}
            command(JobFilter(kinds=listing.kinds, **given), **options)

        return chosen

    return decorate


def _act(action: Action, noun: str, chosen: JobFilter, dry_run: bool, yes: bool, as_json: bool) -> None:
    past = "ended" if action.name == "end-wait" else action.past
    if refused := set(chosen.statuses) - set(action.statuses):
        raise FerrymanError(f"a {noun} that is {min(refused)} cannot be {past}")

    def ask_and_act() -> job_actions.JobSelection:
        selection = job_actions.select(action, chosen)
        if dry_run:
            return selection
        if selection.jobs and not (yes or chosen.ids):
            names = Counter(job.name for job in selection.jobs).most_common(5)
            which = ", ".join(f"{count:,} of {name}" for name, count in names)
            confirm(f"{action.verb} {counted(len(selection.jobs), noun)}? ({which})")
        done = job_actions.carry_out(action, selection.stamps, audit.operator())
        return replace(done, left=selection.left | done.left)

    done = until_confirmed(ask_and_act)
    if as_json:
        print_json({past: len(done.jobs), "dry_run": dry_run})
    else:
        say(f"{f'would {action.verb}' if dry_run else action.past} {counted(len(done.jobs), noun)}")
    if done.left and chosen.ids:
        ids = ", ".join(map(str, sorted(done.left)))
        raise FerrymanError(f"no {noun} that can be {past} has the id {ids} ({job_actions.listed(done.left)})")
    if done.left:
        say(f"left alone: {job_actions.listed(done.left)}", err=True)


@click.group()
def jobs() -> None:
    """Look at, requeue and cancel the jobs of events, and Ferryman's own."""


@jobs.command()
@click.argument("job", type=job_id)
@json_option
def show(job: int, as_json: bool) -> None:
    """Show a job's parameters, progress and error."""
    deployment()
    (print_json if as_json else print_job)(operating.find_job(job))


add_commands(
    jobs,
    Listing(
        "job",
        "name",
        [kind for kind in KINDS if kind != "flow"],
        ["id", "event or kind", "name", "status", "progress", "created", "error"],
        lambda it: [it.id, it.event or it.kind, it.name, status_of(it), progress_of(it), it.created_at, first_line(it)],
    ),
)
