"""Runs a flow's steps. A step's writes, its result and the move to the next step commit together."""

import logging
import sys
import time
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote
from uuid import NAMESPACE_URL, uuid5

import msgspec
from msgspec import structs

from ferryman.config.declaration import find
from ferryman.errors import MAX_ERROR_LENGTH, Again, FerrymanError, Outage, Reject, describe
from ferryman.flows import loops, references, text, values, waiting
from ferryman.flows.definition import END, RESTART
from ferryman.flows.references import ROOTS, BadReference, ValueReference
from ferryman.flows.results import Fail, Ok, Step
from ferryman.flows.routing import RunCheckpoint, move
from ferryman.flows.steps import LIBRARY, StepContext, step_type
from ferryman.flows.steps.control import WaitRequest
from ferryman.flows.versions import Version, version
from ferryman.jobs.turn import Turn, overran
from ferryman.masking import MASK, Masker, is_secret
from ferryman.runtime.worker import Overrun
from ferryman.store.connection.database import database, is_outage, sqlstate
from ferryman.store.jobs import events, runs
from ferryman.store.jobs.job_table import from_json, to_json

log = logging.getLogger("ferryman")

DEPLOY_SECONDS = 600
_STARTED = time.monotonic()


class _StepFailed(Exception):
    """Carries a `Fail` out of the step's transaction, so that the step's writes are rolled back."""

    def __init__(self, result: Fail) -> None:
        self.result = result


def advance(turn: Turn) -> None:
    """Run the steps of a claimed run until it ends, has to wait, or has used up its turn."""
    stored, results = version(turn.claim.definition or ""), values.Results(turn.id)
    if stored.flow.key and turn.claim.key is None:
        raise Reject(f"the event has no value for the flow's key, {stored.flow.key}; discard this run")
    masker = Masker()
    masker.learn(turn.settings.flow_vars)
    masker.learn(turn.params)
    for name in msgspec.convert(turn.checkpoint or {}, RunCheckpoint).guarded:
        masker.learn(results.get(name), name in stored.flow.secret_results)
    while not turn.ended and turn.time_remains():
        Attempt(turn, stored, results, masker).make()


class Attempt:
    """One attempt of the step that a run is at.

    Args:
        turn: The worker's hold on the run, with its checkpoint.
        stored: The version of the flow that the run started with.
        results: The results of the run's earlier steps.
        masker: Knows the secrets that the run has met, and keeps them out of the history.
    """

    def __init__(self, turn: Turn, stored: Version, results: values.Results, masker: Masker) -> None:
        self._turn, self._version, self._flow, self._results, self._masker = turn, stored, stored.flow, results, masker
        self._state = state = msgspec.convert(turn.checkpoint or {}, RunCheckpoint)
        self._step = step = stored.flow.by_id[state.resume or turn.step or ""]
        self._began = state.waiting_since or datetime.now(UTC)
        self._shown: Any = step.inputs
        self._type = step_type(step.use)
        # The time of its making keeps a restored database from giving out a key again.
        name = f"{turn.id}/{turn.claim.created_at.timestamp()}/{step.id}/{state.passes.get(step.id, 0)}"
        # A step that failed for one item of a loop must not use the same key for the next.
        name += "".join(f"/{loop}/{it.began_at_pass}/{it.given}" for loop, it in sorted(state.loops.items()))
        self._context = Step(
            step.id,
            stored.flow.name,
            turn.id,
            state.attempt,
            str(uuid5(NAMESPACE_URL, name)),
            from_json(turn.claim.params),
            results,
            turn.settings.flow_vars,
            state.failure,
            state.failures,
        )

    def make(self) -> None:
        """Call the step, and record its success or failure. An outage is raised instead, and spends no attempt."""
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
        """Import the step's function."""
        module, _, name = self._type.function.replace(":", ".").rpartition(".")
        try:
            return getattr(sys.modules.get(module), name, None) or find(self._type.function)
        except FerrymanError as error:
            # During a deploy, a worker of the old release may meet a run of the new.
            uptime = min(time.monotonic() - _STARTED, DEPLOY_SECONDS)
            if events.definition_age(self._turn.claim.definition or "") < uptime:
                raise Outage(f'step "{self._step.id}": {error}') from error
            raise

    def _succeed(self, function: Any) -> bytes | None:
        """Call the step and record its `Ok`. Return the packed result, or None if the run now waits."""
        if self._step.use == "each":
            with self._turn.transaction():
                item, self._state = loops.next_item(
                    self._turn.id, self._step.id, self._state, lambda: self._inputs()["items"]
                )
                return self._record(item, None)
        inputs = self._inputs()
        result = None if self._type.transactional else self._call(function, inputs)
        with self._turn.transaction():
            result = result or self._call(function, inputs)
            if isinstance(result, WaitRequest):
                result = self._wait(result)
            return None if result is None else self._record(result, None)

    def _call(self, function: Any, inputs: dict[str, Any]) -> Ok | WaitRequest:
        """Call the step's function under its time limit. A `Fail` is raised as `_StepFailed`."""
        with database.sealed(), self._turn.running_users_code(self._step.timeout or self._turn.settings.job_timeout):
            extra = [StepContext(self._turn.settings, self._step.inputs)] if self._type.takes_context else []
            result = function(self._context, *extra, **inputs)
        if isinstance(result, Fail):
            raise _StepFailed(result)
        return result if isinstance(result, Ok | WaitRequest) else Ok(result)

    def _inputs(self) -> dict[str, Any]:
        """Return the step's inputs with their references looked up, and keep a form for the history."""
        context = self._context
        run = {"id": context.run, "flow": context.flow, "attempt": context.attempt}
        fixed = {"event": context.event, "vars": context.vars, "failure": context.failure}
        scope: dict[str, Any] = fixed | {"run": run | {"idempotency_key": context.idempotency_key}}
        found: dict[ValueReference, Any] = {}
        hidden: set[ValueReference] = set()

        def look_up(reference: ValueReference) -> Any:
            root = reference.path[0]
            is_result = root not in scope and root in self._results
            within = {root: self._results.exactly(root)} if is_result else scope
            if cause := self._cause(reference, within.get(root)):
                found[reference] = cause[reference.path[1]]
                return found[reference]
            value = found[reference] = reference.find(within)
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
            if type_error := self._type.type_error(name, value):
                raise Reject(type_error)
        if self._type.file:
            inputs[self._type.file] = self._version.path(inputs[self._type.file])
        return inputs if self._step.use in LIBRARY else text.with_bytes(inputs)

    def _cause(self, reference: ValueReference, result: Any) -> dict[str, Any] | None:
        """Return the failure that `${STEP.error}` or `${STEP.code}` asks for, unless the result has such a field."""
        name, *rest = reference.path
        if name in ROOTS or rest not in (["error"], ["code"]) or (isinstance(result, Mapping) and rest[0] in result):
            return None
        failures = reversed(self._state.failures.items())
        return next((it for step, it in failures if name in (step, self._flow.by_id[step].result_name)), None)

    def _wait(self, request: WaitRequest) -> Ok | None:
        """Return the result of a wait that is over, or None if the run has been put to wait."""
        self._turn.step = self._step.id
        result, self._state = waiting.wait(self._turn, self._flow, request, self._state)
        if isinstance(result, Fail):
            raise _StepFailed(result)
        return result

    def _record_failure(self, error: BaseException) -> bytes:
        """Record a `Fail`, or an exception as one, with its cause masked. Return the packed result."""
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
            result = Fail(describe(error, trace=self._type.function == self._step.use), sqlstate(error) or "error")
        self._masker.learn(result.value)
        said = result.value.get("error") if isinstance(result.value, Mapping) else result.value
        if isinstance(said, str):
            said = self._masker.text(self._version.as_written(said), MAX_ERROR_LENGTH)
            result = replace(result, value=said) if isinstance(result.value, str) else result
        return self._record(result, said if isinstance(said, str) else None)

    def _record(self, result: Ok | Fail, error: str | None) -> bytes:
        """Store the result and its history entry, and move the run along its route. Return the packed result."""
        turn, step, masker = self._turn, self._step, self._masker
        packed = values.pack(result.value)
        guarded = set(self._state.guarded) - {step.result_name}
        if masker.learn(result.value, step.secret and isinstance(result, Ok)):
            guarded.add(step.result_name)
        if result.code is not None:
            code = references.as_text(result.code)
            routed = f"{type(result).__name__.lower()}.{code}" in step.next
            result = replace(result, code=code if routed else MASK if step.secret else masker.text(code, 200))
        to = move(self._flow, step, result, error, structs.replace(self._state, guarded=tuple(sorted(guarded))))
        record = {
            "step": step.id,
            "attempt": self._state.attempt,
            "started_at": self._began,
            "seconds": round(max((datetime.now(UTC) - self._began).total_seconds(), 0), 4),
            "inputs": masker.value(text.with_strings(self._shown)),
            "result": "ok" if isinstance(result, Ok) else "fail",
            "code": result.code,
            "value": MASK if step.secret else masker.value(text.with_strings(result.value)),
            "error": error,
            "next": to.target,
        }
        if step.use == "wait":
            runs.stop_waiting(turn.id)
        if to.target == RESTART:
            runs.forget_results(turn.id)
            runs.add_step(turn.id, to.state.steps, to_json(record), None, None)
        else:
            last = to.target == END
            if self._state.attempt > 1 or step.id in self._state.passes:
                runs.forget_results(turn.id, step.result_name)
            runs.add_step(turn.id, to.state.steps, to_json(record), step.result_name, None if last else packed)
        turn.step, turn.checkpoint = to.step, msgspec.to_builtins(to.state)
        if to.outcome:
            turn.end(to.outcome)
            if to.outcome.status == "failed":
                cause = (to.outcome.error or "").partition("\n")[0]
                log.warning('flow "%s": run %d, failed: %s', self._flow.name, turn.id, cause)
        return packed


def _in_url(text: str) -> str:
    """Percent-encode a value for a URL, so that it cannot add a parameter or climb out of its path."""
    return quote(text, safe="").replace(".", "%2E") if text in (".", "..") else quote(text, safe="")
