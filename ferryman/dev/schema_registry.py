"""A schema registry in memory, served from a thread of this process."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import unquote, urlsplit

from ferryman.errors import FerrymanError
from ferryman.formats.avro import schemas
from ferryman.formats.avro.compatibility import obstacles

from .ports import HOST

_LEVELS = ("NONE", *(way + reach for way in ("BACKWARD", "FORWARD", "FULL") for reach in ("", "_TRANSITIVE")))

Json = dict[str, Any]


class _Fault(Exception):
    """An error answer. The first three digits of its code are the HTTP status."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.status, self.body = int(str(code)[:3]), {"error_code": code, "message": message}


class EmbeddedRegistry:
    """A stand-in for a schema registry that needs no Java.

    It serves the part of Confluent's API that serializers use. Like Confluent's, it begins with the compatibility
    level BACKWARD. It judges changes to Avro schemas only, and accepts any JSON Schema or Protobuf schema.

    Args:
        port: Its port on the loopback address. By default, any that is free.
    """

    name = "the embedded schema registry"

    def __init__(self, port: int = 0) -> None:
        self.port = port
        self._subjects = _Subjects()
        self._server: ThreadingHTTPServer | None = None

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"

    def start(self) -> Self:
        """Begin to answer. After `stop` it comes back on the same port, with its schemas."""
        handler = type("Handler", (_Handler,), {"subjects": self._subjects})
        self._server = ThreadingHTTPServer((HOST, self.port), handler)
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=[0.05], name="schema-registry", daemon=True).start()
        return self

    def stop(self) -> None:
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None


class _Subjects:
    """The schemas, and what each route answers. A schema's id is its place in the list, counted from 1."""

    def __init__(self) -> None:
        self._schemas: list[Json] = []
        self._versions: dict[str, list[int]] = {}
        self._levels: dict[str | None, str] = {None: "BACKWARD"}
        self._lock = threading.Lock()

    def answer(self, method: str, path: str, body: Json) -> Any:
        routes: dict[str, Any] = {
            r"GET schemas/ids/(\d+)": self._schema,
            "GET subjects": lambda: list(self._versions),
            "GET subjects/([^/]+)/versions": lambda subject: list(range(1, len(self._ids(subject)) + 1)),
            r"GET subjects/([^/]+)/versions/(\d+|latest|-1)": self._version,
            "POST subjects/([^/]+)": lambda subject: self._find(subject, _stored(body)),
            "POST subjects/([^/]+)/versions": lambda subject: self._register(subject, _stored(body)),
            r"POST compatibility/subjects/([^/]+)/versions(?:/(\d+|latest|-1))?": lambda subject, version: {
                "is_compatible": not self._obstacles(subject, _stored(body), version)
            },
            "DELETE subjects/([^/]+)": self._delete,
            "GET config(?:/([^/]+))?": lambda subject: {"compatibilityLevel": self._level(subject)},
            "PUT config(?:/([^/]+))?": lambda subject: self._set_level(subject, body.get("compatibility")),
        }
        for pattern, route in routes.items():
            if found := re.fullmatch(pattern, f"{method} {path.strip('/')}"):
                with self._lock:
                    return route(*(word and unquote(word) for word in found.groups()))
        raise _Fault(404, f"the embedded schema registry does not serve {method} {path}")

    def _schema(self, number: str | int) -> Json:
        if not 0 < int(number) <= len(self._schemas):
            raise _Fault(40403, f"Schema {number} not found")
        return self._schemas[int(number) - 1]

    def _ids(self, subject: str) -> list[int]:
        if subject not in self._versions:
            raise _Fault(40401, f"Subject '{subject}' not found")
        return self._versions[subject]

    def _version(self, subject: str, version: str | int) -> Json:
        ids = self._ids(subject)
        number = len(ids) if str(version) in ("latest", "-1") else int(version)
        if not 0 < number <= len(ids):
            raise _Fault(40402, f"Version {version} not found")
        return self._schema(ids[number - 1]) | {"subject": subject, "version": number, "id": ids[number - 1]}

    def _find(self, subject: str, schema: Json) -> Json:
        for version, number in enumerate(self._ids(subject), 1):
            if self._schema(number) == schema:
                return self._version(subject, version)
        raise _Fault(40403, "Schema not found")

    def _register(self, subject: str, schema: Json) -> Json:
        number = (self._schemas.index(schema) if schema in self._schemas else len(self._schemas)) + 1
        if number not in self._versions.get(subject, ()):
            if reasons := self._obstacles(subject, schema, None):
                raise _Fault(409, f"it is incompatible with an earlier version: {', '.join(reasons)}")
            self._schemas[number - 1 : number] = [schema]
            self._versions.setdefault(subject, []).append(number)
        return {"id": number}

    def _delete(self, subject: str) -> list[int]:
        versions = list(range(1, len(self._ids(subject)) + 1))
        del self._versions[subject]
        return versions

    def _level(self, subject: str | None) -> str:
        return self._levels.get(subject, self._levels[None])

    def _set_level(self, subject: str | None, level: Any) -> Json:
        if level not in _LEVELS:
            raise _Fault(42203, f"the compatibility level must be one of {', '.join(_LEVELS)}")
        self._levels[subject] = level
        return {"compatibility": level}

    def _obstacles(self, subject: str, schema: Json, version: str | None) -> list[str]:
        """Return why a schema cannot follow one version or, with none given, those that the subject's level covers."""
        level, ids = self._level(subject), self._versions.get(subject, [])
        covered = ids if level.endswith("_TRANSITIVE") else ids[-1:]
        new, reasons = self._parsed(schema), []
        for earlier in [self._version(subject, version)] if version else map(self._schema, covered):
            if level != "NONE" and earlier["schemaType"] != schema["schemaType"]:
                reasons.append(f"it was of type {earlier['schemaType']}")
            elif new and (old := self._parsed(earlier)):
                reasons += obstacles(new, old) if level.startswith(("BACKWARD", "FULL")) else []
                forward = obstacles(old, new) if level.startswith(("FORWARD", "FULL")) else []
                reasons += [f"to a reader of that version, {reason}" for reason in forward]
        return reasons

    def _parsed(self, schema: Json) -> schemas.AvroType | None:
        try:
            return schemas.parse(*self._texts(schema)) if schema["schemaType"] == "AVRO" else None
        except FerrymanError as error:
            raise _Fault(42201, f"Invalid schema: {error}") from None

    def _texts(self, schema: Json) -> list[str]:
        referred = (self._version(it["subject"], it["version"]) for it in schema["references"])
        return [*(text for each in referred for text in self._texts(each)), schema["schema"]]


def _stored(body: Json) -> Json:
    """Return a request's schema in the form in which equal schemas are equal."""
    kind, text = body.get("schemaType") or "AVRO", body["schema"]
    text = text if kind != "AVRO" else json.dumps(json.loads(text), separators=(",", ":"))
    return {"schemaType": kind, "schema": text, "references": body.get("references") or []}


class _Handler(BaseHTTPRequestHandler):
    subjects: _Subjects

    def _serve(self) -> None:
        try:
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
            status, answer = 200, self.subjects.answer(self.command, urlsplit(self.path).path, body)
        except _Fault as fault:
            status, answer = fault.status, fault.body
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            status, answer = 422, {"error_code": 42201, "message": f"Invalid request: {error!r}"}
        encoded = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
        self.send_header("Content-Length", str(len(encoded)))
        self.end_headers()
        self.wfile.write(encoded)

    do_GET = do_POST = do_PUT = do_DELETE = _serve

    def log_message(self, format: str, *args: Any) -> None:
        """Keep requests out of a test's output."""
