"""A JSON Schema as one document, for a registry or for AsyncAPI, where the files that it refers to are not at hand."""

from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from ferryman import exact_json

# Under these keywords stand values, and under the next ones names. Neither are schemas.
_VALUES = ("const", "enum", "default", "examples")
_NAMED = ("properties", "patternProperties", "definitions", "$defs", "dependentSchemas")


def bundled(path: str | Path, at: str = "#") -> Any:
    """Return the schema in a file, with the files that it refers to copied into its `definitions`.

    Args:
        path: A file that has been loaded as a contract, so that its references are known to resolve.
        at: The place that the schema will have in a larger document, as a JSON pointer after `#`.
    """
    main = Path(path).resolve()
    root = exact_json.parse(main.read_bytes())
    base = root.get("$id", "").rpartition("/")[0] + "/" if isinstance(root, dict) else "/"
    places, copies = {main: at}, {}

    def reference(target: str, file: Path) -> str:
        address, _, pointer = target.partition("#")
        if base != "/" and address.startswith(base):
            address, file = address.removeprefix(base), main
        other = (file.parent / unquote(address)).resolve() if address else file
        if urlsplit(address).scheme or not other.is_file():
            return target
        if other not in places:
            name = f"file{len(places)}"
            places[other] = f"{at}/definitions/{name}"
            copies[name] = rewritten(exact_json.parse(other.read_bytes()), other)
        return places[other] + pointer if pointer[:1] in ("", "/") else f"#{pointer}"

    def rewritten(schema: Any, file: Path) -> Any:
        if not isinstance(schema, dict):
            return [rewritten(each, file) for each in schema] if isinstance(schema, list) else schema
        found: dict[str, Any] = {}
        for keyword, value in schema.items():
            if keyword == "$ref":
                found[keyword] = reference(value, file)
            elif keyword in _NAMED:
                found[keyword] = {name: rewritten(each, file) for name, each in value.items()}
            # An id would change what the rewritten references are relative to.
            elif keyword not in ("$id", "$schema") or (file == main and at == "#"):
                found[keyword] = value if keyword in _VALUES else rewritten(value, file)
        return found

    whole = rewritten(root, main)
    return whole | {"definitions": whole.get("definitions", {}) | copies} if copies else whole
