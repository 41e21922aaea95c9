"""The hardware and the versions that a run's figures belong to."""

import os
import platform
from importlib.metadata import version
from pathlib import Path

import psutil

from ferryman.dev.process import run
from tools.servers import apache_kafka, kafka_connect, maven

from .bench import Bench, sql


def describe(bench: Bench) -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next((line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.machine())
    virtual = "virtual " if any(" hypervisor" in line for line in lines) else ""
    ((postgres,),) = sql(bench.postgres.url, "show server_version")
    java = run([maven.java(), "--version"]).split()[1]
    return (
        f"{len(os.sched_getaffinity(0))} {virtual}cores ({model}) and {psutil.virtual_memory().total / 2**30:.0f} GB "
        f"of memory, shared by everything. Linux, Python {platform.python_version()}, "
        f"PostgreSQL {postgres.split()[0]}, Apache Kafka {apache_kafka.VERSION}, "
        f"Debezium {kafka_connect.DEBEZIUM_VERSION}, Java {java}, confluent-kafka {version('confluent-kafka')}"
    )
