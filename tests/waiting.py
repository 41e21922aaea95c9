"""Waiting for a condition instead of for a time."""

import inspect
import time


def wait_until(condition, timeout=30, *, interval=0.05):
    """Return the first true result of `condition()`, or fail after `timeout` seconds."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"still {result!r} after {timeout} s: {_describe(condition)}")
        time.sleep(interval)
    return result


def _describe(condition):
    try:
        return inspect.getsource(condition).strip()
    except (OSError, TypeError):
        return repr(condition)
