"""A YAML 1.2 file that remembers where each value stands, so that a mistake is reported with its line."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any, TypeVar

import pydantic
from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from ferryman.errors import FerrymanError, suggestion
from ferryman.findings import Finding

MAX_BYTES = 1_000_000
MAX_DEPTH = 64
MAX_VALUES = 100_000
"""Counted with every alias expanded."""

Steps = tuple[str | int, ...]
Model = TypeVar("Model", bound=pydantic.BaseModel)

_WORDS = {
    **dict.fromkeys(["", "~", "null", "Null", "NULL"]),
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
}
# Digits with a leading zero or a plus are a code or a telephone number, and stay text.
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,99})(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?")


class Mistakes(FerrymanError):
    """Everything that is wrong with a file."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = list(dict.fromkeys(findings))
        super().__init__("\n".join(map(str, self.findings)))


@dataclass(frozen=True)
class _Node:
    value: Any
    line: int
    children: dict[str | int, "_Node"]
    size: int = 1
    height: int = 0


class YamlFile:
    """`data` holds dicts, lists, text, int, Decimal, bool and None. Keys are always text. Raises `Mistakes`."""

    def __init__(self, path: str | Path, text: str | None = None) -> None:
        self.path = path
        self._anchors: dict[str, _Node] = {}
        text = self._read() if text is None else text
        try:
            self._root = self._document(text)
        except MarkedYAMLError as error:
            marks = [mark for mark in (error.problem_mark, error.context_mark) if mark]
            cause = ", ".join(filter(None, [error.context, error.problem]))
            if len({mark.line for mark in marks}) > 1:
                cause += f" (it starts on line {marks[1].line + 1})"
            raise self._mistake(marks[0].line + 1, cause, _fix(cause, text)) from None
        except (YAMLError, AssertionError) as error:  # the parser asserts the version in a %YAML line
            raise self._mistake(1, str(error).splitlines()[0], "save the file as YAML 1.2 in UTF-8") from None
        self.data = self._root.value

    def location(self, steps: Sequence[str | int] = ()) -> str:
        """`file:line` of the value that these keys and indexes lead to. Steps that the file lacks are passed over."""
        node = self._root
        for step in steps:
            node = node.children.get(step, node)
        return f"{self.path}:{node.line}"

    def finding(self, steps: Sequence[str | int], cause: str, fix: str = "") -> Finding:
        return Finding(self.location(steps), cause, fix)

    def validate(self, model: type[Model], at: Steps = ()) -> Model:
        """The file, or the value that `at` leads to, as a pydantic model."""
        data = self.data
        for step in at:
            data = data[step]
        try:
            return model.model_validate(data)
        except pydantic.ValidationError as error:
            raise Mistakes(self.explain(error, model, at)) from None

    def explain(
        self, error: pydantic.ValidationError, model: type[pydantic.BaseModel], at: Steps = ()
    ) -> list[Finding]:
        options = set(_options(model, set()))
        faults = error.errors()
        guesses = {
            fault["loc"]: suggestion(str(fault["loc"][-1]), options - {str(fault["loc"][-1])})
            for fault in faults
            if fault["type"] == "extra_forbidden"
        }
        findings = []
        for fault in faults:
            steps = (*at, *fault["loc"])
            name = steps[-1] if steps else ""
            if fault["type"] == "extra_forbidden":
                findings.append(self.finding(steps, f'unknown option "{name}"', guesses[fault["loc"]][2:]))
            elif fault["type"] == "missing":
                if not any(loc[:-1] == fault["loc"][:-1] and f'"{name}"' in hint for loc, hint in guesses.items()):
                    findings.append(self.finding(steps[:-1], f'"{name}" is missing', f"add {name}: ..."))
            else:
                cause = fault["msg"].removeprefix("Value error, ").replace("Input should", "should")
                cause = re.sub(r"a valid dictionary.*", "a mapping of names to values", cause)
                choices = re.findall(r"'([^']+)'", fault["msg"]) if fault["type"] == "literal_error" else []
                subject = ".".join(map(str, steps[-2:] if isinstance(name, int) else steps[-1:])) or "the file"
                findings.append(
                    self.finding(steps, f"{subject}: {cause}", suggestion(str(fault["input"]), choices)[2:])
                )
        return findings

    def _mistake(self, line: int, cause: str, fix: str = "") -> Mistakes:
        return Mistakes([Finding(f"{self.path}:{line}", cause, fix)])

    def _read(self) -> str:
        path = Path(self.path)
        try:
            with path.open("rb") as file:
                raw = file.read(MAX_BYTES + 1)
        except OSError as error:
            hint = suggestion(path.name, (near.name for near in path.parent.glob("*.y*ml")))[2:]
            raise Mistakes([Finding(str(path), f"cannot be read: {error.strerror}", hint)]) from None
        if len(raw) > MAX_BYTES:
            raise self._mistake(1, f"the file is larger than {MAX_BYTES} bytes", "split it")
        try:
            return raw.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line = raw.count(b"\n", 0, error.start) + 1
            raise self._mistake(line, "the text is not UTF-8", "save the file as UTF-8") from None

    def _document(self, text: str) -> _Node:
        stream = iter(YAML(typ="safe", pure=True).parse(text))
        found = []
        for event in stream:
            if isinstance(event, events.DocumentStartEvent):
                node = self._node(next(stream), stream, 0)
                found += [] if node.value is None else [node]
            if len(found) > 1:
                raise self._mistake(found[1].line, "a second document starts here", "keep one in a file")
        if not found:
            raise self._mistake(1, "the file is empty")
        return found[0]

    def _node(self, event: Any, stream: Iterator[Any], depth: int) -> _Node:
        line = event.start_mark.line + 1
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._mistake(line, f"no &{event.anchor} is complete above *{event.anchor}")
            node = self._anchors[event.anchor]
        elif event.tag not in (None, "!", "tag:yaml.org,2002:str"):
            raise self._mistake(line, f"the tag {event.tag} is not supported", "remove it, or quote the value")
        elif isinstance(event, events.ScalarEvent):
            node = _Node(event.value if event.style or event.tag else _plain(event.value), line, {})
        else:
            node = self._collection(event, stream, depth) if depth < MAX_DEPTH else _Node(None, line, {}, 1, 1)
        if depth + node.height > MAX_DEPTH:
            raise self._mistake(line, f"values are nested more than {MAX_DEPTH} deep")
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _collection(self, start: Any, stream: Iterator[Any], depth: int) -> _Node:
        mapping = isinstance(start, events.MappingStartEvent)
        children: dict[str | int, _Node] = {}
        merged: dict[str | int, _Node] = {}
        size = height = 1
        while not isinstance(event := next(stream), events.CollectionEndEvent):
            line = event.start_mark.line + 1
            if mapping and not isinstance(event, events.ScalarEvent):
                raise self._mistake(line, "a name must be plain text", "quote a value that starts with { or [")
            name = event.value if mapping else len(children)
            child = self._node(next(stream) if mapping else event, stream, depth + 1)
            size, height = size + child.size, max(height, child.height + 1)
            if size > MAX_VALUES:
                raise self._mistake(line, f"more than {MAX_VALUES} values, with aliases expanded", "split the file")
            if name == "<<" and not event.style:
                for base in child.children.values() if isinstance(child.value, list) else [child]:
                    if not isinstance(base.value, dict):
                        raise self._mistake(line, "<< takes a mapping, or a list of them")
                    merged = base.children | merged
            elif name in children:
                raise self._mistake(line, f'"{name}" is given twice, first on line {children[name].line}', "keep one")
            else:
                children[name] = _Node(child.value, line, child.children, child.size, child.height)
        children = merged | children
        values = {name: child.value for name, child in children.items()}
        return _Node(values if mapping else list(values.values()), start.start_mark.line + 1, children, size, height)


def _fix(cause: str, text: str) -> str:
    if "'\\t'" in cause:
        return "indent with spaces"
    if odd := re.search(r"(?m)(?:^ *|:)\xa0", text):
        line = text.count("\n", 0, odd.end()) + 1
        return f"replace the no-break space on line {line} with a plain one"
    return "quote a value that has any of % @ ` : # , { [ in it" if "character" in cause else ""


def _plain(text: str) -> Any:
    if number := _NUMBER.fullmatch(text):
        return Decimal(text) if number.lastindex else int(text)
    return _WORDS.get(text, text)


def _options(annotation: Any, seen: set[type]) -> Iterator[str]:
    """The option names of a model and of the models within it."""
    if isinstance(annotation, type) and issubclass(annotation, pydantic.BaseModel) and annotation not in seen:
        seen.add(annotation)
        for name, field in annotation.model_fields.items():
            yield field.alias or name
            yield from _options(field.annotation, seen)
    for argument in getattr(annotation, "__args__", ()):
        yield from _options(argument, seen)
