"""Ends a worker process in which no Python can run.

A C call that blocks while it holds the interpreter's lock stops every thread, and the signal handlers too. The process
would look alive to its supervisor for good. `faulthandler`'s timer needs no such lock.
"""

import faulthandler
import threading
import time

STUCK_SECONDS = 30.0

_STANDARD_ERROR = 2  # Dramatiq's own `sys.stderr` is a pipe that carries no raw text


def start() -> None:
    """Have the process exit, with every thread's traceback, once no Python has run for `STUCK_SECONDS`."""
    threading.Thread(target=_keep_postponing, name="ferryman-watchdog", daemon=True).start()


def _keep_postponing() -> None:
    while True:
        faulthandler.dump_traceback_later(STUCK_SECONDS, file=_STANDARD_ERROR, exit=True)
        time.sleep(STUCK_SECONDS / 6)
