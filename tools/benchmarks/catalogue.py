"""Every case, the most important first."""

from importlib import import_module

from .case import Case

MODULES = (
    "draining",
    "handling",
    "envelope",
    "avro",
    "latency",
    "writing",
    "rabbit",
    "webhook",
    "searching",
    "growth",
    "rules",
    "flows",
    "verify",
    "console",
    "endurance",
)


def cases() -> dict[str, Case]:
    modules = [import_module(f"tools.benchmarks.{name}") for name in MODULES]
    return {case.name: case for module in modules for case in module.CASES}
