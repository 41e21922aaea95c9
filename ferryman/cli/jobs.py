"""`ferryman jobs` and `ferryman flows`. A flow's run is a job, so the two have the same four commands."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any

import click

from ferryman.cli.output import confirm, counted, deployment, json_option, print_json, say, table
from ferryman.cli.triage import dry_run_option, yes_option
from ferryman.errors import FerrymanError, storable
from ferryman.jobs.kinds import KINDS
from ferryman.operations import audit
from ferryman.operations import jobs as operating
from ferryman.operations.jobs import STATUSES, UNFINISHED, JobFilter, JobState
from ferryman.store.connection.link import db
from ferryman.store.jobs.job_table import to_json

CHUNK = 1000
job_id = click.IntRange(1, 2**63 - 1)


@dataclass(frozen=True)
class Listing:
    noun: str
    name: str
    """What the option and the field for a job's name are called."""
    kinds: Sequence[str]
    headings: Sequence[str]
    cells: Callable[[JobState], Sequence[object]]


def first_line(job: JobState) -> str:
    return (job.error or "").partition("\n")[0]


def status_of(job: JobState) -> str:
    return f"{job.status} (slowed)" if job.slowed else job.status


def progress_of(job: JobState) -> str:
    return "" if job.done is None else f"{job.done:,}" + (f" of {job.total:,}" if job.total is not None else "")


def print_job(job: JobState) -> None:
    facts = {
        "id": str(job.id),
        "flow" if job.kind == "flow" else "handler" if job.kind == "event" else job.kind: job.name,
        "event": job.event,
        "status": status_of(job),
        "step": job.step,
        "progress": progress_of(job),
        "params": to_json(job.params),
        "result": job.result and to_json(job.result),
        "pool": job.pool,
        "created": job.created_at,
        "due": job.due_at,
        "finished": job.finished_at,
    }
    acts = [(act["event"], f"by {act.get('by')} at {act['at']}") for act in job.journal or ()]
    table(["", ""], [*((name, value) for name, value in facts.items() if value), *acts])
    if job.error:
        say(f"\n{job.error}")


def add_commands(group: click.Group, listing: Listing) -> None:
    """`list`, `requeue` and `discard`."""
    noun, choosing = listing.noun, _choosing(listing)

    @group.command("list", help=f"List {noun}s, the newest first.")
    @choosing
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

    for verb, act, statuses, purpose in (
        ("requeue", operating.requeue_jobs, ("failed", "waiting"), f"Let {noun}s go on from where they stopped."),
        ("discard", operating.discard_jobs, UNFINISHED, f"Cancel unfinished {noun}s."),
    ):
        command = choosing(dry_run_option(yes_option(json_option(_changing(noun, verb, act, statuses)))))
        group.command(verb, help=f"{purpose} Only failed ones, unless given ids or --status.")(command)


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


def _changing(
    noun: str, verb: str, act: Callable[[Sequence[int], str], list[int]], statuses: Sequence[str]
) -> Callable[..., None]:
    past = verb.removesuffix("e") + "ed"

    def change(chosen: JobFilter, dry_run: bool, yes: bool, as_json: bool) -> None:
        if refused := set(chosen.statuses) - set(statuses):
            raise FerrymanError(f"a {noun} that is {min(refused)} cannot be {past}")
        ids = operating.job_ids(replace(chosen, statuses=chosen.statuses or (statuses if chosen.ids else ["failed"])))
        if ids and not (dry_run or yes or chosen.ids):
            confirm(f"{verb} {counted(len(ids), noun)}?")
        changed, by = ids if dry_run else [], audit.operator()
        for start in () if dry_run else range(0, len(ids), CHUNK):
            with db.atomic():
                if done := act(ids[start : start + CHUNK], by):
                    which = ",".join(map(str, done[:20])) + ",…" * (len(done) > 20)
                    audit.record(by, verb, f"{noun}s {which}", messages=len(done))
            changed += done
        if as_json:
            print_json({past: len(changed), "dry_run": dry_run})
        else:
            say(f"{f'would {verb}' if dry_run else past} {counted(len(changed), noun)}")
        if left := sorted(set(chosen.ids) - set(changed)):
            raise FerrymanError(f"no {noun} that can be {past} has the id {', '.join(map(str, left))}")

    return change


@click.group()
def jobs() -> None:
    """Look at, requeue and cancel the jobs of events, and Ferryman's own."""


@jobs.command()
@click.argument("job", type=job_id)
@json_option
def show(job: int, as_json: bool) -> None:
    """A job's parameters, progress and error."""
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
