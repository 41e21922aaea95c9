"""A YAML 1.2 file that remembers where each value stands, so that a mistake is reported with its line."""

import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any, TypeVar, cast

import pydantic
from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.resolver import VersionedResolver
from ruamel.yaml.scanner import ScannerError
from ruamel.yaml.tag import Tag

from ferryman.errors import FerrymanError, suggestion
from ferryman.findings import Finding

MAX_BYTES = 1_000_000
MAX_DEPTH = 64
MAX_VALUES = 100_000
"""Counted with every alias expanded."""

Steps = tuple[str | int, ...]
Model = TypeVar("Model", bound=pydantic.BaseModel)

_UNTYPED, _TEXT = "?", "tag:yaml.org,2002:str"
_TOO_DEEP = f"values are nested more than {MAX_DEPTH} deep"
_WORDS = {
    **dict.fromkeys(["", "~", "null", "Null", "NULL"]),
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
}
# Digits with a leading zero or a plus are a code or a telephone number, and stay text.
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,99})(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?")


class Mistakes(FerrymanError):
    """Raised with everything that is wrong with a file, as `findings`."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = list(dict.fromkeys(findings))
        super().__init__("\n".join(map(str, self.findings)))


class _Untyped(VersionedResolver):
    """Leaves values without a type. YAML's own typing would turn 007, 1.10 and 2024-01-31 into something else."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Tag:
        return Tag(suffix=_UNTYPED)


class YamlFile:
    """A YAML file as plain data, with the line of each value. Raises `Mistakes`.

    Args:
        path: The file, or the name by which findings call `text`.
        text: The content, if it is not to be read from the file.

    Attributes:
        data: Dicts, lists, text, int, Decimal, bool and None. Keys are always text.
    """

    def __init__(self, path: str | Path, text: str | None = None) -> None:
        self.path = path
        text = self._read() if text is None else text
        try:
            root = self._document(text)
        except MaxDepthExceededError as error:
            raise self._mistake(error.problem_mark.line + 1, _TOO_DEEP) from None
        except MarkedYAMLError as error:
            marks = [mark for mark in (error.problem_mark, error.context_mark) if mark]
            cause = ", ".join(filter(None, [error.context, error.problem]))
            if len({mark.line for mark in marks}) > 1:
                cause += f" (it starts on line {marks[1].line + 1})"
            raise self._mistake(marks[0].line + 1, cause, _fix(error, text)) from None
        except (YAMLError, AssertionError) as error:  # the parser asserts the version in a %YAML line
            raise self._mistake(1, str(error).splitlines()[0], "save the file as YAML 1.2 in UTF-8") from None
        self._lines: dict[Steps, int] = {(): _line(root)}
        self._count = 0
        self.data = self._value(root, (), 0)

    def location(self, steps: Sequence[str | int] = ()) -> str:
        """Return `file:line` of the value that these keys and indexes lead to. A step that leads nowhere is skipped."""
        known: Steps = ()
        for step in steps:
            known = (*known, step) if (*known, step) in self._lines else known
        return f"{self.path}:{self._lines[known]}"

    def finding(self, steps: Sequence[str | int], cause: str, fix: str = "") -> Finding:
        """Return a finding at the line of the value that `steps` lead to."""
        return Finding(self.location(steps), cause, fix)

    def validate(self, model: type[Model], at: Steps = ()) -> Model:
        """Return the file, or the value that `at` leads to, as a pydantic model. Raises `Mistakes`."""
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
        """Turn pydantic's errors into findings, each with its line and, for a misspelt name, a suggestion."""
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
                cause = fault["msg"].replace("Input should", "should")
                if fault["type"] == "value_error":
                    cause = str(fault["ctx"]["error"])
                elif fault["type"] in ("dict_type", "model_type"):
                    cause = "should be a mapping of names to values"
                choices = re.findall(r"'([^']+)'", fault["ctx"]["expected"]) if fault["type"] == "literal_error" else []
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

    def _document(self, text: str) -> Node:
        yaml = YAML(typ="safe", pure=True)
        yaml.Resolver, yaml.max_depth = _Untyped, MAX_DEPTH
        yaml.composer.warn_double_anchors = False
        found = [node for node in yaml.compose_all(text) if not (_is_plain(node) and _plain(node.value) is None)]
        if len(found) > 1:
            raise self._mistake(_line(found[1]), "a second document starts here", "keep one in a file")
        if not found:
            raise self._mistake(1, "the file is empty")
        return cast(Node, found[0])

    def _value(self, node: Node, steps: Steps, depth: int) -> Any:
        """Return a node as plain data, with its aliases expanded."""
        self._count += 1
        if self._count > MAX_VALUES:
            cause = f"more than {MAX_VALUES} values, with aliases expanded"
            raise self._mistake(_line(node), cause, "split the file")
        if depth > MAX_DEPTH:
            raise self._mistake(_line(node), _TOO_DEEP, "make sure that no alias stands within its own anchor")
        if node.tag not in (_UNTYPED, _TEXT):
            raise self._mistake(_line(node), f"the tag {node.tag} is not supported", "remove it, or quote the value")
        if isinstance(node, ScalarNode):
            return _plain(node.value) if _is_plain(node) else node.value
        if isinstance(node, MappingNode):
            return self._mapping(node, steps, depth)
        self._lines |= {(*steps, index): _line(item) for index, item in enumerate(node.value)}
        return [self._value(item, (*steps, index), depth + 1) for index, item in enumerate(node.value)]

    def _mapping(self, node: MappingNode, steps: Steps, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        for key, value in node.value:
            if _is_plain(key) and key.value == "<<":
                for base in value.value if isinstance(value, SequenceNode) else [value]:
                    if not isinstance(base, MappingNode):
                        raise self._mistake(_line(key), "<< takes a mapping, or a list of them")
                    merged = self._value(base, steps, depth + 1) | merged
        own: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, ScalarNode):
                raise self._mistake(_line(key), "a name must be plain text", "quote a value that starts with { or [")
            at = (*steps, key.value)
            if key.value in own:
                cause = f'"{key.value}" is given twice, first on line {self._lines[at]}'
                raise self._mistake(_line(key), cause, "keep one")
            if not (_is_plain(key) and key.value == "<<"):
                self._lines[at] = _line(key)
                own[key.value] = self._value(value, at, depth + 1)
        return merged | own


def _line(node: Node) -> int:
    return int(node.start_mark.line) + 1


def _is_plain(node: Node) -> bool:
    """Return whether a node is a scalar with neither quotes nor a tag."""
    return isinstance(node, ScalarNode) and node.tag == _UNTYPED and not node.style


def _fix(error: MarkedYAMLError, text: str) -> str:
    """Return advice for a syntax error, going by the character at which the parser stopped."""
    found = text[error.problem_mark.index :][:1] if error.problem_mark else ""
    if found == "\t":
        return "indent with spaces"
    if odd := re.search(r"(?m)(?:^ *|:)\xa0", text):
        line = text.count("\n", 0, odd.end()) + 1
        return f"replace the no-break space on line {line} with a plain one"
    return "quote a value that has any of % @ ` : # , { [ in it" if isinstance(error, ScannerError) else ""


def _plain(text: str) -> Any:
    if number := _NUMBER.fullmatch(text):
        return Decimal(text) if number.lastindex else int(text)
    return _WORDS.get(text, text)


def _options(annotation: Any, seen: set[type]) -> Iterator[str]:
    """Yield the option names of a model and of the models within it."""
    if isinstance(annotation, type) and issubclass(annotation, pydantic.BaseModel) and annotation not in seen:
        seen.add(annotation)
        for name, field in annotation.model_fields.items():
            yield field.alias or name
            yield from _options(field.annotation, seen)
    for argument in getattr(annotation, "__args__", ()):
        yield from _options(argument, seen)
