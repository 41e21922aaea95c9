"""Reading incoming arrays, composite values and hstore.

PostgreSQL reads most of them straight from JSON. The rest are turned into the type's own text form here, which
PostgreSQL accepts wherever a JSON string stands for a value.
"""

from typing import Any

from ferryman import exact_json
from ferryman.formats.plan import Convert, Misfit
from ferryman.store.capture.data_types import DataType


def reader(of: DataType) -> Convert:
    """Return a function from a parsed JSON value to one that `json_to_recordset` reads as this type."""
    return (lambda value: _converted(value, of)) if needs_conversion(of) else (lambda value: value)


def needs_conversion(of: DataType) -> bool:
    """Return whether PostgreSQL would misread a value of this type straight from JSON."""
    if of.element:
        return not of.reads_own_json or _may_be_list(of.element) or needs_conversion(of.element)
    return not of.reads_own_json or any(needs_conversion(field) for _, field in of.fields)


def _may_be_list(of: DataType) -> bool:
    """Whether a value can be a JSON array, which PostgreSQL would take for a dimension of the array around it."""
    return of.is_json or of.element is not None


def _converted(value: Any, of: DataType) -> Any:
    if value is None or isinstance(value, str) or not needs_conversion(of):
        return value
    if of.name == "hstore":
        if not isinstance(value, dict) or any(isinstance(each, dict | list) for each in value.values()):
            raise Misfit("an hstore takes an object whose values are text or null")
        return ",".join(f"{_quoted(name)}=>{_quoted(each)}" for name, each in value.items())
    if of.element and isinstance(value, list):
        if of.name in ("int2vector", "oidvector"):
            return " ".join(map(str, value))
        if _may_be_list(of.element):
            return _array_text(value, of.element)
        return [_converted(each, of if isinstance(each, list) else of.element) for each in value]
    if of.fields and isinstance(value, dict):
        return value | {name: _converted(value[name], field) for name, field in of.fields if name in value}
    return value


def _array_text(values: list[Any], element: DataType) -> str:
    def text(value: Any) -> str:
        if element.is_json and value is not None:
            return _quoted(exact_json.encode(value).decode())
        if isinstance(value, list) and not element.element:
            return _array_text(value, element)
        value = _converted(value, element)
        return _quoted(_array_text(value, element.element) if isinstance(value, list) and element.element else value)

    return "{" + ",".join(map(text, values)) + "}"


def _quoted(value: Any) -> str:
    if value is None:
        return "NULL"
    text = value if isinstance(value, str) else exact_json.encode(value).decode()
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
