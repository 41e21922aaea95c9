"""Finds what a flow's file says to no effect. Each is a warning, because such a flow runs."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from ferryman.config.events import OnMessage
from ferryman.config.settings import Settings
from ferryman.errors import suggestion
from ferryman.flows.definition import Flow, StepDefinition
from ferryman.flows.steps import ANY_STEP, LIBRARY
from ferryman.formats.yaml_file import Steps
from ferryman.jobs.arrivals import MESSAGE_PARAMS

Fault = tuple[Steps, str | Exception]
"""The way to a value within its step, and what is wrong with it. The fix follows a semicolon."""


def of_step(flow: Flow, step: StepDefinition, settings: Settings, folder: Path) -> Iterator[Fault]:
    """Yield the unused options of a step that has no mistake. Its files are in `folder`."""
    yield from _codes(step)
    yield from _retry(step)
    if step.use == "wait":
        yield from _wait(step, settings)
    if step.use == "each" and step.id not in flow.reachable(step.id, by=("ok", "ok.item")):
        yield (), "no route leads back to it, so it gives only its first item; end the loop with next: {ok: ID}"
    params, query = step.inputs.get("params"), str(step.inputs.get("query"))
    for name in params if step.use == "sql" and isinstance(params, dict) else ():
        if f"%({name})s" not in query:
            yield ("with", "params", name), f'the query does not use "{name}"; write %({name})s there, or remove it'
    if step.use == "xslt":
        from ferryman.formats.xslt import Stylesheet

        sheet = Stylesheet(folder / step.inputs["stylesheet"])
        yield from ((("with", "stylesheet"), warning) for warning in sheet.warnings)
        for name in params.keys() - sheet.parameters if isinstance(params, dict) else ():
            hint = suggestion(name, sheet.parameters) or "; declare it with xsl:param, or remove it"
            yield ("with", "params", name), f'the stylesheet has no parameter "{name}"{hint}'


def _codes(step: StepDefinition) -> Iterator[Fault]:
    """Yield the routes and retries for a code that a step of the library never gives."""
    if (use := LIBRARY.get(step.use)) is None:
        return
    known = [*use.codes, *ANY_STEP]
    if step.use == "branch":
        known += ["ok.true", "ok.false"] if len(step.inputs) > 1 else ["ok.*"]
    named: list[tuple[Steps, str]] = [(("next", when), when) for when in step.next if "." in when]
    retried = step.retry.codes or () if step.retry else ()
    named += [(("retry", "codes"), "fail." + re.sub("(?<=^.)xx$", "00", code)) for code in retried]
    for at, when in named:
        if when.startswith(("ok.", "fail.")) and not any(fnmatchcase(when, it) for it in known):
            hint = suggestion(when, [it for it in known if "[" not in it]) or "; remove it"
            yield at, f'"{when}" has no effect, because {step.use} never gives that result{hint}'


def _retry(step: StepDefinition) -> Iterator[Fault]:
    if (retry := step.retry) is None:
        return
    if retry.attempts == 1 and retry.model_fields_set & {"delay", "growth", "ceiling"}:
        yield ("retry", "attempts"), "the delay has no effect, because one attempt means no retry; raise attempts:"
    if retry.ceiling is not None and retry.ceiling < retry.delay and "delay" in retry.model_fields_set:
        yield ("retry", "delay"), "delay: has no effect, because ceiling: is shorter; raise the ceiling"
    if retry.exhausted and retry.codes is None and step.next.get("fail", retry.exhausted) != retry.exhausted:
        yield ("next", "fail"), '"fail" has no effect, because exhausted: is taken instead; keep one, or add codes:'
    for code in retry.codes or ():
        if f"fail.{code}" in step.next:
            yield ("retry", "codes"), f"{code} is never retried, because fail.{code} is taken at once; keep one"


def _wait(step: StepDefinition, settings: Settings) -> Iterator[Fault]:
    if step.timeout:
        yield ("timeout",), "timeout: does not limit the waiting here; move it under with:"
    if "fail.timeout" in step.next and "timeout" not in step.inputs:
        yield ("next", "fail.timeout"), "the wait never times out by itself; add timeout: under with:"
    match, event = step.inputs.get("match"), step.inputs.get("event")
    is_message = any(it.name == event and isinstance(it.on, OnMessage) for it in settings.events)
    for name, value in match.items() if isinstance(match, dict) else ():
        at: Steps = ("with", "match", name)
        if is_message and re.split(r"[.\[]", name)[0] not in MESSAGE_PARAMS:
            yield at, f'"{name}" never matches, because a message has no such parameter; write data.{name}'
        elif isinstance(value, dict):
            path = f"{name}.{next(iter(value), 'field')}"
            yield at, f'"{name}" is compared whole, as text, and so will hardly match; write a path such as {path}'
