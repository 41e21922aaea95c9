"""Every case, the most important first."""

from importlib import import_module
from importlib.util import find_spec

from .case import Case

MODULES = (
    "draining",
    "handling",
    "latency",
    "writing",
    "rabbit",
    "growth",
    "rules",
    "flows",
    "verify",
    "console",
    "endurance",
)


def cases() -> dict[str, Case]:
    modules = [import_module(f"benchmarks.{name}") for name in MODULES if find_spec(f"benchmarks.{name}")]
    return {case.name: case for module in modules for case in module.CASES}
