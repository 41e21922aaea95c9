"""The version of a flow that a run started with, read back from the database."""

import threading
from base64 import b64decode
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from ferryman.flows.definition import Flow
from ferryman.store.jobs import events
from ferryman.store.jobs.job_table import from_json


class Version:
    def __init__(self, body: str) -> None:
        stored = from_json(body)
        self.flow = Flow.model_validate(stored["flow"])
        self._folder: str = stored["folder"]
        self._files: dict[str, str] = stored["files"]
        self._unpacked: TemporaryDirectory[str] | None = None
        self._lock = threading.Lock()

    def path(self, name: str) -> Path:
        """One of its files. Schemas find each other by path, so they are laid out in a temporary folder."""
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
        """An error's text, with the files named as the flow names them."""
        return text.replace(f"{Path(self._unpacked.name, self._folder)}/", "") if self._unpacked else text


@cache
def version(digest: str) -> Version:
    return Version(events.definition(digest))
