"""Advancing a run. A step's writes, its result and the move to the next step commit together."""

import logging
import sys
import time
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import quote
from uuid import NAMESPACE_URL, uuid5

import msgspec
from msgspec import structs

from ferryman.config.declaration import find
from ferryman.errors import MAX_ERROR_LENGTH, Again, FerrymanError, Outage, Reject, describe
from ferryman.flows import references, values
from ferryman.flows.definition import END, RESTART
from ferryman.flows.references import BadReference, Reference
from ferryman.flows.results import Fail, Ok, Step
from ferryman.flows.routing import RunCheckpoint, move
from ferryman.flows.steps import use_of
from ferryman.flows.steps.control import WaitRequest
from ferryman.flows.versions import Version, version
from ferryman.jobs.turn import Turn, overran
from ferryman.masking import MASK, Masker, is_secret
from ferryman.runtime.worker import Overrun
from ferryman.store.connection.database import database, is_outage, sqlstate
from ferryman.store.jobs import events, runs
from ferryman.store.jobs.job_table import Outcome, from_json, to_json

log = logging.getLogger("ferryman")

DEPLOY_SECONDS = 600
_STARTED = time.monotonic()


class _StepFailed(Exception):
    def __init__(self, result: Fail) -> None:
        self.result = result


def advance(turn: Turn) -> None:
    stored, results = version(turn.claim.definition or ""), values.Results(turn.id)
    masker = Masker()
    masker.learn(turn.settings.flow_vars)
    masker.learn(turn.params)
    for name in msgspec.convert(turn.checkpoint or {}, RunCheckpoint).guarded:
        masker.learn(results.get(name), name in stored.flow.secret_results)
    while not turn.ended and turn.time_remains():
        Attempt(turn, stored, results, masker).make()


class Attempt:
    """One try of the step that the run is at."""

    def __init__(self, turn: Turn, stored: Version, results: values.Results, masker: Masker) -> None:
        self._turn, self._version, self._flow, self._results, self._masker = turn, stored, stored.flow, results, masker
        self._place = place = msgspec.convert(turn.checkpoint or {}, RunCheckpoint)
        self._step = step = stored.flow.by_id[place.resume or turn.step or ""]
        self._began = place.waiting_since or datetime.now(UTC)
        self._shown: Any = step.inputs
        self._use = use_of(step.use)
        # The time of its making keeps a restored database from giving out a key again.
        name = f"{turn.id}/{turn.claim.created_at.timestamp()}/{step.id}/{place.passes.get(step.id, 0)}"
        self._context = Step(
            step.id,
            stored.flow.name,
            turn.id,
            place.attempt,
            str(uuid5(NAMESPACE_URL, name)),
            from_json(turn.claim.params),
            results,
            turn.settings.flow_vars,
            place.failure,
        )

    def make(self) -> None:
        try:
            packed = self._succeed(self._function())
        except (Exception, Overrun, SystemExit) as error:  # users' code
            if isinstance(error, Again) or is_outage(error):
                raise
            with self._turn.transaction():
                packed = self._record_failure(error)
        if packed is not None:
            self._results.remember(self._step.result_name, packed)

    def _function(self) -> Any:
        module, _, name = self._use.function.replace(":", ".").rpartition(".")
        try:
            return getattr(sys.modules.get(module), name, None) or find(self._use.function)
        except FerrymanError as error:
            # During a deploy, a worker of the old release may meet a run of the new.
            uptime = min(time.monotonic() - _STARTED, DEPLOY_SECONDS)
            if events.definition_age(self._turn.claim.definition or "") < uptime:
                raise Outage(f'step "{self._step.id}": {error}') from error
            raise

    def _succeed(self, function: Any) -> bytes | None:
        inputs = self._inputs()
        result = None if self._use.transactional else self._call(function, inputs)
        with self._turn.transaction():
            result = result or self._call(function, inputs)
            if isinstance(result, WaitRequest):
                result = self._wait(result)
            return None if result is None else self._record(result, None)

    def _call(self, function: Any, inputs: dict[str, Any]) -> Ok | WaitRequest:
        with database.sealed(), self._turn.running_users_code(self._step.timeout or self._turn.settings.job_timeout):
            result = function(self._context, **inputs)
        if isinstance(result, Fail):
            raise _StepFailed(result)
        return result if isinstance(result, Ok | WaitRequest) else Ok(result)

    def _inputs(self) -> dict[str, Any]:
        context = self._context
        run = {"id": context.run, "flow": context.flow, "attempt": context.attempt}
        fixed = {"event": context.event, "vars": context.vars, "failure": context.failure}
        scope = ChainMap(fixed | {"run": run | {"idempotency_key": context.idempotency_key}}, self._results)  # type: ignore[arg-type]
        found: dict[Reference, Any] = {}
        hidden: set[Reference] = set()

        def look_up(reference: Reference) -> Any:
            value = found[reference] = reference.find(scope)
            root = reference.path[0]
            secret = root in self._flow.secret_results or any(map(is_secret, reference.path[1:]))
            self._masker.learn(value, secret)
            if secret or root == "vars":
                hidden.add(reference)
            return value

        inputs = {
            name: references.resolve(value, look_up, _in_url if (self._step.use, name) == ("http", "url") else str)
            for name, value in self._step.inputs.items()
        }
        self._masker.learn(inputs)
        self._shown = references.resolve(self._step.inputs, lambda it: str(it) if it in hidden else found[it])
        for name, value in inputs.items():
            if misfit := self._use.misfit(name, value):
                raise Reject(misfit)
        if self._use.file:
            inputs[self._use.file] = self._version.path(inputs[self._use.file])
        return inputs

    def _wait(self, pause: WaitRequest) -> Ok | None:
        """None if the run is to wait. It then makes this attempt again when it is woken."""
        turn, place, now = self._turn, self._place, runs.now()
        since = place.waiting_since or now
        until = pause.until if pause.seconds is None else since + timedelta(seconds=pause.seconds)
        if pause.subject and (signal := runs.first_signal(pause.subject, turn.claim.created_at, place.signals)):
            self._place = structs.replace(place, signals=(*place.signals, signal[0]))
            return Ok(from_json(signal[1]))
        if until is not None and until <= now:
            if pause.subject:
                raise _StepFailed(Fail(f"no {pause.what} came within {pause.seconds:g} s", "timeout"))
            return Ok()
        if pause.subject:
            runs.await_signal(turn.id, pause.subject, turn.claim.created_at, place.signals)
        turn.step = self._step.id
        turn.checkpoint = msgspec.to_builtins(structs.replace(place, waiting_since=since, resume=None))
        turn.end(Outcome("waiting", (until - now).total_seconds() if until else None))
        return None

    def _record_failure(self, error: BaseException) -> bytes:
        if isinstance(error, _StepFailed):
            result = error.result
            try:
                values.pack(result.value)
            except Reject as refusal:
                result = replace(result, value=str(refusal))
        elif isinstance(error, Overrun):
            result = Fail(overran(self._turn.limit), "timeout")
        elif isinstance(error, Reject):
            result = Fail(describe(error), "reference" if isinstance(error, BadReference) else "rejected")
        else:
            result = Fail(describe(error, trace=self._use.function == self._step.use), sqlstate(error) or "error")
        self._masker.learn(result.value)
        said = result.value.get("error") if isinstance(result.value, Mapping) else result.value
        if isinstance(said, str):
            said = self._masker.text(self._version.as_written(said), MAX_ERROR_LENGTH)
            result = replace(result, value=said) if isinstance(result.value, str) else result
        return self._record(result, said if isinstance(said, str) else None)

    def _record(self, result: Ok | Fail, error: str | None) -> bytes:
        turn, step, masker = self._turn, self._step, self._masker
        packed = values.pack(result.value)
        guarded = set(self._place.guarded) - {step.result_name}
        if masker.learn(result.value, step.secret and isinstance(result, Ok)):
            guarded.add(step.result_name)
        if result.code is not None:
            code = references.as_text(result.code)
            routed = f"{type(result).__name__.lower()}.{code}" in step.next
            result = replace(result, code=code if routed else MASK if step.secret else masker.text(code, 200))
        to = move(self._flow, step, result, error, structs.replace(self._place, guarded=tuple(sorted(guarded))))
        record = {
            "step": step.id,
            "attempt": self._place.attempt,
            "started_at": self._began,
            "seconds": round(max((datetime.now(UTC) - self._began).total_seconds(), 0), 4),
            "inputs": masker.value(self._shown),
            "result": "ok" if isinstance(result, Ok) else "fail",
            "code": result.code,
            "value": MASK if step.secret else masker.value(result.value),
            "error": error,
            "next": to.target,
        }
        if step.use == "wait":
            runs.stop_waiting(turn.id)
        if to.target == RESTART:
            runs.forget_results(turn.id)
            runs.add_step(turn.id, to.place.steps, to_json(record), None, None)
        else:
            last = to.target == END
            if self._place.attempt > 1 or step.id in self._place.passes:
                runs.forget_results(turn.id, step.result_name)
            runs.add_step(turn.id, to.place.steps, to_json(record), step.result_name, None if last else packed)
        turn.step, turn.checkpoint = to.step, msgspec.to_builtins(to.place)
        if to.outcome:
            turn.end(to.outcome)
            if to.outcome.status == "failed":
                cause = (to.outcome.error or "").partition("\n")[0]
                log.warning('flow "%s": run %d, failed: %s', self._flow.name, turn.id, cause)
        return packed


def _in_url(text: str) -> str:
    return quote(text, safe="").replace(".", "%2E") if text in (".", "..") else quote(text, safe="")
