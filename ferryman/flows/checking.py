"""Finds the mistakes in a flow whose shape is valid, and reports each with its line."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path

from ferryman.config.declaration import find
from ferryman.config.settings import Settings
from ferryman.errors import FerrymanError, MissingExtra, Reject, suggestion
from ferryman.findings import Finding
from ferryman.flows import references, unused_options
from ferryman.flows.definition import ENDINGS, Flow, StepDefinition, seconds
from ferryman.flows.references import ROOTS, BadReference, ValueReference
from ferryman.flows.steps import LIBRARY, step_type
from ferryman.flows.steps.control import TESTS, WAIT_OPTIONS, WAITS, moment
from ferryman.flows.steps.database import ROWS
from ferryman.flows.steps.parameters import QUOTED
from ferryman.flows.unused_options import Fault
from ferryman.formats import charsets
from ferryman.formats.contracts import Contract
from ferryman.formats.syntax import format_named
from ferryman.formats.yaml_file import YamlFile

_ENDS_TRANSACTION = re.compile(
    r"(?:\A|;)\s*(commit|end|abort|prepare\s+transaction|rollback(?!(\s+(work|transaction))?\s+to\b))\b", re.IGNORECASE
)


def mistakes(file: YamlFile, flow: Flow, settings: Settings, events: set[str]) -> Iterator[Finding]:
    """Yield a finding for each mistake and unused option in a flow.

    Args:
        file: The flow's file, which knows the line of each value.
        flow: What was read from the file.
        settings: The deployment's settings.
        events: The names of the events that the settings and all the flows declare.
    """
    reach = {step.id: flow.reachable(step.id) for step in flow.steps}
    for index, step in enumerate(flow.steps):
        earlier = [other for other in flow.steps if step.id in reach[other.id]]
        reached = index == 0 or step.id in reach[flow.steps[0].id] or len(flow.by_id) < len(flow.steps)
        faults = [
            *_names(flow, index),
            *_routes(flow, step),
            *(list(_signature(step)) or _inputs(step, Path(file.path).parent, settings, events)),
            *_references(flow, step, earlier if reached else None, settings),
            *([] if reached else [((), "it can never be reached; route to it, or remove it")]),
        ]
        # What is said of a step that has a mistake could mislead.
        unused = [] if faults else list(unused_options.of_step(flow, step, settings, Path(file.path).parent))
        for at, fault in (*faults, *unused):
            # If only an extra is missing, the file is sound, and the workers may well have that extra.
            lacks_extra = any(isinstance(it, MissingExtra) for it in (fault, getattr(fault, "__cause__", None)))
            location, text = file.location(("steps", index, *at)), f'step "{step.id}": {fault}'
            yield Finding.of(location, text, "warning" if unused or lacks_extra else "error")


def _names(flow: Flow, index: int) -> Iterator[Fault]:
    """Yield the faults of a step's id and of its result's name."""
    step = flow.steps[index]
    if step.id in ENDINGS:
        yield ("id",), f'"{step.id}" is a route of its own; choose another id'
    if step.result_name in ROOTS:
        yield ("as",), f'"{step.result_name}" already means something in a reference; name the result with as:'
    if any(other.id == step.id for other in flow.steps[:index]):
        yield ("id",), "another step has this id; rename one"


def _routes(flow: Flow, step: StepDefinition) -> Iterator[Fault]:
    """Yield the routes that have a misspelt condition or lead nowhere."""
    known = [*flow.by_id, *ENDINGS]
    for when in step.next:
        if not re.fullmatch(r"(ok|fail)(\..+)?", when):
            yield ("next", when), f'"{when}" is no result; write ok, fail, ok.CODE or fail.CODE'
    if step.use == "each" and "ok.done" not in step.next:
        yield (), "the loop has no way out; say where it goes after the last item, as in next: {ok.done: end}"
    for when, target in flow.routes(step):
        if target not in known:
            at = ("retry", when) if when == "exhausted" else ("next", when)
            yield at, f'there is no step "{target}"{suggestion(target, known)}'


def _signature(step: StepDefinition) -> Iterator[Fault]:
    """Yield the reasons why the step's function cannot be imported, or called with these inputs."""
    if step.use not in LIBRARY and not re.search("[.:]", step.use):
        hint = suggestion(step.use, LIBRARY) or f"; use a function's dotted name, or one of {', '.join(LIBRARY)}"
        yield ("use",), f'there is no step "{step.use}" in the library{hint}'
        return
    try:
        function = find(step_type(step.use).function)
        parameters = list(inspect.signature(function).parameters.values())
    except (FerrymanError, TypeError, ValueError) as error:
        yield ("use",), error
        return
    if inspect.iscoroutinefunction(function):
        yield ("use",), f"{step.use} is async; make it a plain function"
    if not parameters or parameters[0].kind in (inspect.Parameter.KEYWORD_ONLY, inspect.Parameter.VAR_KEYWORD):
        yield ("use",), f"{step.use} must take the step as its first argument"
    named = [it for it in parameters[1:] if it.kind in (it.POSITIONAL_OR_KEYWORD, it.KEYWORD_ONLY)]
    known = [it.name for it in named] + list({"wait": WAIT_OPTIONS, "branch": tuple(TESTS)}.get(step.use, ()))
    takes_any = step.use not in ("wait", "branch") and any(it.kind is it.VAR_KEYWORD for it in parameters)
    for name in () if takes_any else step.inputs:
        if name not in known:
            yield ("with", name), f'{step.use} takes no "{name}"{suggestion(name, known)}'
    for parameter in named:
        if parameter.default is parameter.empty and parameter.name not in step.inputs:
            yield ("with",), f'{step.use} needs "{parameter.name}"; add it under with:'


def _inputs(step: StepDefinition, folder: Path, settings: Settings, events: set[str]) -> Iterator[Fault]:
    """Yield the faults in a library step's inputs that show before any reference is looked up."""
    use, given = step_type(step.use), step.inputs
    plain = {name: value for name, value in given.items() if not any(references.texts(value))}
    for name in use.literal:
        if name in given and not isinstance(plain.get(name), str):
            fix = (
                "write %(name)s there, and give the value under params:" if name == "query" else "choose with a branch"
            )
            yield ("with", name), f"{name}: must be plain text, with no reference; {fix}"
            return
    if step.use == "wait":
        if sum(name in given for name in WAITS) != 1:
            yield ("with",), f"wait takes exactly one of {', '.join(WAITS)}"
        if "match" in given and not ("event" in given and isinstance(given["match"], dict)):
            yield ("with", "match"), "match: goes with event:, and maps its parameters to values"
        if "timeout" in given and "event" not in given and "reply" not in given:
            yield ("with", "timeout"), "timeout: goes with event: or reply:"
    if step.use == "sql":
        yield from _query(given)
    if step.use == "extract":
        from ferryman.flows.steps.xpath import faults

        yield from ((("with", "values", *at), fault) for at, fault in faults(given["values"]))
    if step.use == "each" and "items" in plain and not isinstance(plain["items"], list):
        yield ("with", "items"), "items: must be a list, or a reference to one"
    if step.use == "http" and sum(given.get(name) is not None for name in ("body", "json", "form")) > 1:
        yield ("with",), "give only one of body:, json: and form:"
    if step.use == "reply" and ("body" in given) == ("data" in given):
        yield ("with",), "give either body: or data:"
    for name, value in plain.items() if step.use in LIBRARY and step.use != "set" else ():
        try:
            if type_error := use.type_error(name, value):
                raise FerrymanError(type_error)
            if name == use.file:
                read_files(step.use, folder / value)
            elif name in ("for", "timeout"):
                seconds(value)
            elif name == "until":
                moment(value)
            elif name == "encoding" and value:
                charsets.codec(value)
            elif name == "format" and value:
                format_named(value)
            elif name == "producer":
                settings.producer(str(value))
            elif name == "event" and str(value) not in events:
                hint = suggestion(str(value), events) or "; add it to Settings(events=)"
                raise FerrymanError(f'there is no event "{value}"{hint}')
        except (FerrymanError, Reject, ValueError) as error:
            yield ("with", name), error


def _query(given: dict[str, object]) -> Iterator[Fault]:
    """Yield the faults of an `sql` step's query and parameters."""
    query, params = str(given["query"]), given.get("params") or {}
    if given.get("rows", "first") not in ROWS:
        yield ("with", "rows"), f"rows: must be one of {', '.join(ROWS)}"
    if _ENDS_TRANSACTION.search(QUOTED.sub(" ", query)):
        yield ("with", "query"), "a query must not end the step's transaction"
    # The driver quotes a value itself. Within other quotes, that would leave the value outside them, as SQL.
    for quoted in QUOTED.finditer(query.replace("%%", " ")) if params else ():
        if found := re.search(r"%(\([^)]*\))?s", quoted[0]):
            cause = f"{found[0]} stands within quotes or a comment, where its value would be read as SQL"
            yield ("with", "query"), f"{cause}; write it bare, as in 'a' || {found[0]} or {found[0]} * interval '1 day'"
    if isinstance(params, dict):
        rest = query.replace("%%", "")
        for name in dict.fromkeys(re.findall(r"%\((\w+)\)s", rest)):
            if name not in params:
                yield ("with", "query"), f'params: has no "{name}"{suggestion(name, params)}'
        if params and "%" in re.sub(r"%\(\w+\)s", "", rest):
            yield ("with", "query"), "the query has a bare %; write %% for the sign, and %(name)s for a parameter"


def read_files(use: str, path: Path) -> list[Path]:
    """Load the file that a step names, and return it with every file that it refers to. Raises `FerrymanError`."""
    if use == "validate":
        return Contract(path).files
    if use == "xslt":
        from ferryman.formats.xslt import Stylesheet

        return Stylesheet(path).files
    from ferryman.rules.rule_file import files_of

    return files_of(path)


def _references(
    flow: Flow, step: StepDefinition, earlier: list[StepDefinition] | None, settings: Settings
) -> Iterator[Fault]:
    """Yield the references that can never be found. `earlier` is None for a step that is unreachable."""
    fixed = {
        "vars": settings.flow_vars,
        "run": dict.fromkeys(("id", "flow", "attempt", "idempotency_key")),
        "failure": dict.fromkeys(("step", "code", "error")),
    }
    for at, text in references.texts(step.inputs, ("with",)):
        try:
            for reference in (piece for piece in references.pieces(text) if isinstance(piece, ValueReference)):
                root, is_cause = reference.path[0], reference.path[1:] in (("error",), ("code",))
                results = _names_of(flow.steps, is_cause)
                if root in fixed:
                    reference.find(fixed)
                elif root != "event" and root not in results:
                    yield at, f'{reference}: no result is named "{root}"{suggestion(root, [*results, *ROOTS])}'
                elif root != "event" and earlier is not None and root not in _names_of(earlier, is_cause):
                    yield at, f'{reference}: "{root}" never runs before this step'
        except BadReference as error:
            yield at, str(error)


def _names_of(steps: list[StepDefinition], with_ids: bool) -> set[str]:
    """Return the names of the steps' results. A failure's cause can also be asked for by its step's id."""
    return {step.result_name for step in steps} | {step.id for step in steps if with_ids}
