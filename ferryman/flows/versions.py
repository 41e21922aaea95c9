"""Reads back from the database the version of a flow that a run started with."""

import threading
from base64 import b64decode
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from ferryman.flows.definition import Flow
from ferryman.store.jobs import events
from ferryman.store.jobs.job_table import from_json


class Version:
    """A stored flow with its stylesheets, schemas and rules.

    Args:
        body: The JSON that `migrate` stored.
    """

    def __init__(self, body: str) -> None:
        stored = from_json(body)
        self.flow = Flow.model_validate(stored["flow"])
        self._folder: str = stored["folder"]
        self._files: dict[str, str] = stored["files"]
        self._unpacked: TemporaryDirectory[str] | None = None
        self._lock = threading.Lock()

    def path(self, name: str) -> Path:
        """Return the path of one of the flow's files. They are written to a temporary folder, to find each other."""
        with self._lock:
            self._unpacked = self._unpacked or TemporaryDirectory(prefix="ferryman-flow-", ignore_cleanup_errors=True)
            root = Path(self._unpacked.name)
            if not (root / self._folder / name).exists():
                (root / self._folder).mkdir(parents=True, exist_ok=True)
                for relative, content in self._files.items():
                    (root / relative).parent.mkdir(parents=True, exist_ok=True)
                    (root / relative).write_bytes(b64decode(content))
        return root / self._folder / name

    def as_written(self, text: str) -> str:
        """Return an error's text with the temporary folder removed from the paths in it."""
        return text.replace(f"{Path(self._unpacked.name, self._folder)}/", "") if self._unpacked else text


@cache
def version(digest: str) -> Version:
    """Return the stored version with this id. A version never changes, so each process reads it once."""
    return Version(events.definition(digest))
