"""The files of a minimal deployment, and where they go beside an application's own."""

import json
import keyword
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path
from string import Template

from ferryman.errors import FerrymanError

PACKAGE = "messaging"
PROCFILE_BESIDE = "Procfile.ferryman"

_MODULES = {
    "settings": "settings.py",
    "scheduler": "scheduler.py",
    "actors": "actors/__init__.py",
    "models": "models/__init__.py",
    "handlers": "handlers/__init__.py",
}
_SAMPLE = """\
        # Fed by ferryman.enqueue("notes", key="1", body="hello").
        Producer("notes", topic="{name}.notes"),
        # To send every change of a table, import Table from ferryman and add:
        # Producer("products", topic="{name}.products", source=Table("product")),"""


@dataclass(frozen=True)
class Starter:
    """The files that a new deployment needs, and what to tell the user about them."""

    texts: Mapping[str, str]
    """By path in the folder."""
    kept: list[str]
    """What the folder has already."""
    advice: list[str]
    environment: str
    """What goes before a `ferryman` command."""


def deployment_name(folder: Path) -> str:
    """Return a name for the deployment, made from the name of its folder."""
    return re.sub(r"[^a-z0-9]+", "-", folder.resolve().name.lower())[:40].strip("-") or "app"


def starter(folder: Path, name: str, package: str | None, producers: str | None) -> Starter:
    """Work out which files to write into a folder. Nothing is written yet.

    Args:
        folder: The application's folder.
        name: The deployment's name.
        package: The package for Ferryman's modules. By default there is none, unless their names are taken.
        producers: The text of the settings' list of producers. By default it is a sample.
    """
    advice = []
    taken = [module for module in _MODULES if _exists(folder, module)]
    if package is None and taken and not _is_deployment(folder):
        package = PACKAGE
        advice.append(f"The application has its own {', '.join(taken)}, so Ferryman's modules are in {package}/.")
    if package is not None:
        _check_package(folder, package)
    values = {
        "name": name,
        "package": f"{package}." if package else "",
        "environment": f"FERRYMAN_SETTINGS={package}.settings " if package else "",
        "clock": f"python -m {package}.scheduler" if package else "python scheduler.py",
        "producers": _SAMPLE.format(name=name) if producers is None else producers,
    }
    sources = [source for source in ("RecordSet", "Table") if f"source={source}(" in (producers or "")]
    values["imports"] = ", ".join(sorted(["Consumer", "Kafka", "Producer", "Settings", *sources]))

    def filled(part: str) -> str:
        return template(part).substitute(values)

    prefix = f"{package}/" if package else ""
    texts = {f"{prefix}__init__.py": filled("package")} if package else {}
    # A package would hide a module of the same name.
    present = [module for module in _MODULES if _exists(folder / prefix, module)]
    texts |= {prefix + path: filled(module) for module, path in _MODULES.items() if module not in present}
    procfile = "Procfile"
    if (folder / procfile).exists() and not _mentions_ferryman(folder / procfile):
        procfile = PROCFILE_BESIDE
        advice.append(f"Add the lines of {procfile} to your Procfile, renaming a process type that it has already.")
    texts[procfile] = filled("procfile")
    requirement = _requirement()
    texts |= {"app.json": filled("app"), ".python-version": "{}.{}\n".format(*sys.version_info)}
    if _mentions_ferryman(folder / "requirements.txt") or not (folder / "requirements.txt").exists():
        texts["requirements.txt"] = f"{requirement}\n"
    else:
        advice.append(f"Add this to requirements.txt: {requirement}")
    if "file:" in requirement and not _mentions_ferryman(folder / "requirements.txt"):
        advice.append(
            "Ferryman was installed from this machine's disk. To deploy, require a copy that Heroku can reach."
        )
    kept = [prefix + module for module in present] + [path for path in texts if _is_there(folder / path)]
    return Starter(
        {path: text for path, text in texts.items() if path not in kept}, kept, advice, values["environment"]
    )


def template(part: str) -> Template:
    """Return the template of one of the starter's files."""
    return Template(files(__package__).joinpath(f"{part}.template").read_text("utf-8"))


def write(folder: Path, path: str, text: str) -> None:
    """Write a new file in the folder. Raises `FerrymanError` if it exists or cannot be written."""
    try:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        with (folder / path).open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise FerrymanError(f"cannot write {folder / path}: {error.strerror}") from None


def _is_there(path: Path) -> bool:
    return path.exists() or path.is_symlink()


def _exists(folder: Path, module: str) -> bool:
    return _is_there(folder / f"{module}.py") or _is_there(folder / module)


def _mentions_ferryman(path: Path) -> bool:
    return path.is_file() and b"ferryman" in path.read_bytes().lower()


def _is_deployment(folder: Path) -> bool:
    """Return whether the folder's modules are Ferryman's already, so that only the missing ones need writing."""
    present = [module for module in ("settings", "actors", "scheduler") if _exists(folder, module)]
    ours = [
        m for m in present if _mentions_ferryman(folder / f"{m}.py") or _mentions_ferryman(folder / m / "__init__.py")
    ]
    return bool(ours) and ("actors" in ours or ours == present)


def _check_package(folder: Path, package: str) -> None:
    if not package.isidentifier() or keyword.iskeyword(package) or package in {"ferryman", *sys.stdlib_module_names}:
        raise FerrymanError(f'"{package}" cannot be the name of a package; choose another with --package')
    if _exists(folder, package) and not _is_deployment(folder / package):
        raise FerrymanError(f'the application has its own "{package}"; choose another name with --package')


def _requirement() -> str:
    """Return the requirement that installs Ferryman from wherever this copy came."""
    installed = distribution("ferryman")
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    if vcs := origin.get("vcs_info"):
        return f"ferryman[console] @ {vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    return f"ferryman[console] @ {origin['url']}" if origin else f"ferryman[console]=={installed.version}"
