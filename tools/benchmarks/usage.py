"""The CPU time and the memory of families of processes."""

import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import psutil

from .case import Sample


def family(pid: int) -> list[psutil.Process]:
    parent = psutil.Process(pid)
    return [parent, *parent.children(recursive=True)]


def cpu_seconds(pid: int) -> float:
    """Of a process and its descendants, those that have ended included."""
    total = 0.0
    for process in family(pid):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def peak_megabytes(pid: int) -> list[float]:
    """The most resident memory that each process of a family has had, by the kernel's own record."""
    statuses = (Path(f"/proc/{process.pid}/status").read_text() for process in family(pid))
    return [int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6 for status in statuses]


class Stopwatch:
    """Runs from its making. `programs` are the processes whose CPU time counts, under the name that it is shown by."""

    def __init__(self, programs: Mapping[str, list[int]]) -> None:
        self._programs = programs
        self._before = self._read()
        self.started = time.time()

    def cpu(self) -> dict[str, float]:
        return {name: round(seconds - self._before[name], 3) for name, seconds in self._read().items()}

    def rate(self, messages: int, figures: Mapping[str, float] | None = None) -> Sample:
        """Messages a second, until now."""
        return Sample(messages / (time.time() - self.started), messages, self.cpu(), figures or {})

    def _read(self) -> dict[str, float]:
        spent = {name: sum(map(cpu_seconds, pids)) for name, pids in self._programs.items()}
        return spent | {"harness": time.process_time()}
