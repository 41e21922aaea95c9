"""Apicurio Registry: a real schema registry that speaks Confluent's API."""

import os
from pathlib import Path
from urllib.error import URLError
from urllib.request import urlopen

from ferryman.dev.ports import HOST
from ferryman.dev.process import Process
from ferryman.dev.server import Server

from . import maven

ARCHIVE = "io.apicurio:apicurio-registry-app:2.3.1.Final:tar.gz:all"


def home() -> Path:
    """Return the folder that holds the registry's jars, and fetch it if this is the first use."""
    return next(maven.unpacked("apicurio", ARCHIVE).rglob("*runner.jar")).parent


class Apicurio(Server):
    """The registry, with its schemas in memory. It accepts any change until a compatibility level is set."""

    name = "Apicurio Registry"
    start_timeout = 240

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}/apis/ccompat/v6"

    def _prepare(self) -> Process:
        options = ["-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
        options += [f"-Dquarkus.http.host={HOST}", f"-Dquarkus.http.port={self.port}"]
        jar = next(home().glob("*runner.jar"))
        return Process([maven.java(), *options, "-jar", jar], cwd=self.directory, log=self.log)

    def _is_ready(self) -> bool:
        try:
            with urlopen(f"{self.url}/subjects", timeout=30):
                return True
        except (URLError, OSError):
            return False


def avro_classpath() -> str:
    """Return a class path with Java's Avro library, which the registry brings with it."""
    names = ("org.apache.avro.avro-", "com.fasterxml.jackson.core.", "org.slf4j.slf4j-api-")
    return os.pathsep.join(str(jar) for name in names for jar in home().glob(f"lib/{name}*.jar"))
