"""Reading the flows' folder, and freezing each flow with the files that it names."""

import os
import re
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from urllib.parse import unquote

from ferryman.config.settings import Settings
from ferryman.config.sources import names
from ferryman.findings import Finding
from ferryman.flows.checking import mistakes
from ferryman.flows.definition import Flow
from ferryman.flows.steps import use_of
from ferryman.formats.yaml_file import Mistakes, YamlFile
from ferryman.store.jobs.job_table import to_json

_YAML = (".yaml", ".yml")
_LINK = re.compile(r"""(?:\bschemaLocation\s*=|"\$(?:ref|dynamicRef)"\s*:)\s*["']([^"'#]+)""")


@dataclass(frozen=True)
class Loaded:
    flow: Flow
    file: YamlFile
    body: str
    """JSON: all that a run needs of the folder."""

    @property
    def digest(self) -> str:
        return sha256(self.body.encode()).hexdigest()[:24]


def read_folder(settings: Settings) -> tuple[list[Loaded], list[Finding]]:
    """The sound flows, and the mistakes of the rest. Subfolders are not read, so rules can be kept there."""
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
            [] if any(it.severity == "error" for it in faults) else [Loaded(flow, file, _frozen(file, flow, folder))]
        )
    return sound, found


def _frozen(file: YamlFile, flow: Flow, folder: Path) -> str:
    home = os.path.abspath(folder)  # noqa: PTH100 - resolving links would change what ".." means to the files
    pending = [Path(home, step.inputs[name]) for step in flow.steps if (name := use_of(step.use).file)]
    files: dict[str, bytes] = {}
    while pending:
        path = Path(os.path.normpath(pending.pop()))
        if str(path) not in files and path.is_file():
            files[str(path)] = content = path.read_bytes()
            if path.suffix.lower() in _YAML:
                links = list(_included(YamlFile(path).data))
            else:
                links = [unquote(it) for it in _LINK.findall(content.replace(b"\0", b"").decode(errors="replace"))]
            pending += [path.parent / link for link in links]
    root = os.path.commonpath([home, *files])
    kept = {os.path.relpath(path, root): b64encode(content).decode() for path, content in sorted(files.items())}
    return to_json({"flow": file.data, "folder": os.path.relpath(home, root), "files": kept})


def _included(rules: object) -> Iterator[str]:
    for option, value in rules.items() if isinstance(rules, dict) else ():
        yield from names(value) if option == "include" and isinstance(value, str | list) else _included(value)
