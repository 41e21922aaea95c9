"""Reads the folder of flows, and packs each flow together with the files that it names."""

import os
from base64 import b64encode
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from ferryman.config.settings import Settings
from ferryman.findings import Finding
from ferryman.flows.checking import mistakes, read_files
from ferryman.flows.definition import Flow
from ferryman.flows.steps import step_type
from ferryman.formats.yaml_file import Mistakes, YamlFile
from ferryman.store.jobs.job_table import to_json

_YAML = (".yaml", ".yml")


@dataclass(frozen=True)
class LoadedFlow:
    """A valid flow, ready to be stored as a version."""

    flow: Flow
    file: YamlFile
    body: str
    """JSON: all that a run needs of the folder."""

    @property
    def digest(self) -> str:
        """The version's id, which changes whenever the flow or one of its files does."""
        return sha256(self.body.encode()).hexdigest()[:24]


def read_folder(settings: Settings) -> tuple[list[LoadedFlow], list[Finding]]:
    """Return the valid flows, and the findings about all. Subfolders are not read, so rules can be kept there."""
    if settings.flows is None:
        return [], []
    folder = Path(settings.flows)
    if not folder.is_dir():
        return [], [Finding("settings", f'the folder "{folder}" does not exist', "create it, or change flows=")]
    read, sound, found = [], [], []
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() in _YAML and not path.name.startswith("."):
            try:
                file = YamlFile(path)
                read.append((file, file.validate(Flow)))
            except Mistakes as error:
                found += error.findings
    events = {event.name for event in settings.events} | {name for _, flow in read for name in flow.triggers}
    first: dict[str, YamlFile] = {}
    for file, flow in read:
        faults = list(mistakes(file, flow, settings, events))
        if first.setdefault(flow.name, file) is not file:
            faults.append(file.finding(["name"], f'{first[flow.name].path} is named "{flow.name}" too', "rename one"))
        found += faults
        sound += (
            []
            if any(it.severity == "error" for it in faults)
            else [LoadedFlow(flow, file, _snapshot(file, flow, folder))]
        )
    return sound, found


def _snapshot(file: YamlFile, flow: Flow, folder: Path) -> str:
    """Return the flow and the contents of all its files as one JSON document."""
    home = os.path.abspath(folder)  # noqa: PTH100 - resolving links would change what ".." means to the files
    named = {(step.use, Path(home, step.inputs[name])) for step in flow.steps if (name := step_type(step.use).file)}
    files = {os.path.normpath(path): path.read_bytes() for use, first in named for path in read_files(use, first)}
    root = os.path.commonpath([home, *files])
    kept = {os.path.relpath(path, root): b64encode(content).decode() for path, content in sorted(files.items())}
    return to_json({"flow": file.data, "folder": os.path.relpath(home, root), "files": kept})
