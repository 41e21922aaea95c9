"""Java, and jars from Maven Central."""

import functools
import hashlib
import os
import re
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from xml.sax.saxutils import escape

from ferryman.dev.errors import NotInstalled, ServerError
from ferryman.dev.process import run
from ferryman.dev.programs import cache_directory, exclusively, require, which

_PLUGIN = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1"


@functools.cache
def java() -> Path:
    """Java 17 or later, installed if need be."""
    return require("java", debian="default-jre-headless", conda="openjdk=17", find=_find_java)


def classpath(name: str, artifacts: Sequence[str]) -> str:
    """Return a class path with the `group:artifact:version` artifacts and all they need, fetched once."""
    options = [f"{_PLUGIN}:copy-dependencies", "-DincludeScope=runtime", "-Dmdep.prependGroupId=true"]
    return str(_cached(name, artifacts, _project(artifacts), options) / "*")


def unpacked(name: str, archive: str) -> Path:
    """Return a folder with the contents of the `group:artifact:version:type:classifier` archive, fetched once."""
    return _cached(name, [archive], _project([]), [f"{_PLUGIN}:unpack", f"-Dartifact={archive}"])


def _cached(name: str, artifacts: Sequence[str], project: str, options: Sequence[str]) -> Path:
    digest = hashlib.sha256(" ".join(artifacts).encode()).hexdigest()[:12]
    folder = cache_directory() / f"{name}-{digest}"
    if not folder.exists():
        with exclusively(folder.name):
            if not folder.exists():
                _fetch(artifacts, project, options, folder)
    return folder


def _fetch(artifacts: Sequence[str], project: str, options: Sequence[str], folder: Path) -> None:
    maven = require("mvn", debian="maven", conda="maven")
    env = {"JAVA_HOME": str(java().resolve().parent.parent)}
    print(f"Fetching {', '.join(artifacts)} with Maven", file=sys.stderr)
    with tempfile.TemporaryDirectory(dir=folder.parent) as temporary:
        work = Path(temporary)
        (work / "pom.xml").write_text(project, "utf-8")
        repository = f"-Dmaven.repo.local={cache_directory() / 'maven'}"  # and not ~/.m2
        try:
            run([maven, "--batch-mode", "--quiet", *options, "-DoutputDirectory=out", repository], cwd=work, env=env)
        except ServerError as error:
            raise NotInstalled(f"Maven could not fetch {', '.join(artifacts)}: {error}") from error
        (work / "out").rename(folder)  # all or nothing: an interrupted download is never taken for a whole one


def _project(artifacts: Sequence[str]) -> str:
    dependencies = ""
    for artifact in artifacts:
        if artifact.count(":") != 2:
            raise ValueError(f'Maven artifact "{artifact}" is not of the form group:artifact:version')
        group, name, version = escape(artifact).split(":")
        dependencies += (
            f"<dependency><groupId>{group}</groupId><artifactId>{name}</artifactId>"
            f"<version>{version}</version></dependency>"
        )
    return (
        "<project><modelVersion>4.0.0</modelVersion><groupId>ferryman</groupId><artifactId>jars</artifactId>"
        f"<version>1</version><dependencies>{dependencies}</dependencies></project>"
    )


def _find_java() -> Path | None:
    home = os.environ.get("JAVA_HOME")
    candidates = [which("java", Path(home, "bin")) if home else None, which("java")]
    candidates += sorted(Path("/usr/lib/jvm").glob("*/bin/java"))
    return next((path for path in candidates if path and _major_version(path) >= 17), None)


def _major_version(program: Path) -> int:
    try:
        version = re.search(r"\d+", run([program, "--version"]))
    except ServerError:  # Java 8 does not know this option
        return 0
    return int(version[0]) if version else 0
