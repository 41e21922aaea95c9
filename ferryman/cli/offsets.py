"""`ferryman replay`, `skip` and `gaps`, which move a consumer's offsets or list what it has missed."""

from datetime import datetime

import click

from ferryman.cli.output import confirm, counted, deployment, json_option, print_json, say, table
from ferryman.cli.triage import dry_run_option, yes_option
from ferryman.operations import gaps as gap_operations
from ferryman.operations import replay as moving
from ferryman.operations.audit import operator
from ferryman.operations.messages import parse_time
from ferryman.operations.replay import OffsetMove

_topic_option = click.option("--topic", help="Only this one of the consumer's topics.")
_partition_option = click.option("--partition", type=click.IntRange(0), help="Only this partition.")
_reason_option = click.option("--reason", help="Why, for the audit log.")


@click.command()
@click.argument("consumer")
@click.option("--from", "start", required=True, metavar="TIME|OFFSET", help="An offset, a time, or an age such as 2h.")
@_topic_option
@_partition_option
@dry_run_option
@yes_option
@json_option
def replay(
    consumer: str, start: str, topic: str | None, partition: int | None, dry_run: bool, yes: bool, as_json: bool
) -> None:
    """Read a consumer's topics again, and call its handler again for each message."""
    settings = deployment()
    moves = moving.plan(settings, consumer, _point(start), topic, partition)
    total = _total(moves)
    if moves and not dry_run:
        if not yes:
            confirm(f'handle up to {total} of consumer "{consumer}" again?')
        moving.replay(settings, consumer, moves, by=operator())
    if as_json:
        for it in moves:
            print_json(it, dry_run=dry_run)
    elif moves:
        _show(moves, "from")
        say(f"would replay up to {total}" if dry_run else f"replaying up to {total}, as soon as a reader runs")
    else:
        say("nothing to replay: the consumer has not read past that point, so it reads on from there by itself")


@click.command()
@click.argument("consumer")
@click.option("--to", required=True, metavar="TIME|OFFSET|end", help='An offset, a time, an age such as 2h, or "end".')
@_topic_option
@_partition_option
@_reason_option
@dry_run_option
@yes_option
@json_option
def skip(
    consumer: str,
    to: str,
    topic: str | None,
    partition: int | None,
    reason: str | None,
    dry_run: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Move a consumer ahead in its topics. The messages that it passes over are never loaded."""
    settings = deployment()
    moves = moving.plan_skip(settings, consumer, None if to == "end" else _point(to), topic, partition)
    if moves and not dry_run:
        if not yes:
            confirm(f'leave up to {_total(moves)} of consumer "{consumer}" unread?')
        moves = moving.skip(settings, consumer, moves, by=operator(), reason=reason)
    if as_json:
        for it in moves:
            print_json(it, dry_run=dry_run)
    elif moves:
        _show(moves, "to")
        say(f"{'would skip' if dry_run else 'skipped'} up to {_total(moves)}")
    else:
        say("nothing to skip: the consumer has read that far already")


@click.command()
@click.argument("consumer", required=False)
@click.option("--acknowledge", is_flag=True, help="Accept the loss, which ends the finding.")
@_reason_option
@dry_run_option
@yes_option
@json_option
def gaps(consumer: str | None, acknowledge: bool, reason: str | None, dry_run: bool, yes: bool, as_json: bool) -> None:
    """List the offsets that Kafka removed before a consumer had read them, or acknowledge their loss."""
    if reason is not None and not acknowledge:
        raise click.UsageError("--reason goes with --acknowledge")
    found = gap_operations.gaps(deployment(), consumer)
    acting = acknowledge and not dry_run
    if found and acting:
        if not yes:
            for it in found:
                say(f"{it.consumer}: {it}", err=True)
            confirm(f"accept the loss of up to {counted(sum(it.messages for it in found), 'message')}?")
        found = gap_operations.acknowledge(found, by=operator(), reason=reason)
    if as_json:
        for it in found:
            print_json(it, acknowledged=acting)
    elif found:
        rows = [[it.consumer, it.topic, it.partition, it.first_offset, it.last_offset, it.found_at] for it in found]
        table(["consumer", "topic", "partition", "first offset", "last offset", "found"], rows)
        if acknowledge:
            say(f"{'would acknowledge' if dry_run else 'acknowledged'} {counted(len(found), 'gap')}")
    else:
        say("no gaps")


def _point(text: str) -> int | datetime:
    """Read an offset if the text is a bare number, and otherwise a time."""
    return int(text) if text.isdecimal() and len(text) < 20 else parse_time(text)


def _total(moves: list[OffsetMove]) -> str:
    return counted(sum(it.messages for it in moves), "message")


def _show(moves: list[OffsetMove], direction: str) -> None:
    rows = [[it.topic, it.partition, it.offset, it.messages] for it in moves]
    table(["topic", "partition", direction, "messages"], rows)
