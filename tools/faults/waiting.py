"""Waiting for a server, and repeating an operator's command that another fault has interrupted."""

import time
from collections.abc import Callable

LIMIT_SECONDS = 90


def wait_for(condition: Callable[[], object], what: str) -> None:
    """Return once `condition` gives a true value. `what` names it in the error if it never does."""
    deadline = time.monotonic() + LIMIT_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {LIMIT_SECONDS} s for {what}")
        time.sleep(0.1)


def retry(action: Callable[[], object], errors: type[Exception]) -> None:
    """Call `action` until it stops raising `errors`. The last error is raised if it never does."""
    deadline = time.monotonic() + LIMIT_SECONDS
    while True:
        try:
            action()
        except errors:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.3)
        else:
            return
