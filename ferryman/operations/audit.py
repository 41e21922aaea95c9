"""The audit log. Each operation records itself here, so the command line and the console leave the same entries."""

import getpass
import os
import socket

from ferryman.store.reports.audit import Act, acts, add_messages, record

__all__ = ["Act", "acts", "add_messages", "operator", "record"]


def operator() -> str:
    """Return this process's name in the audit log: `FERRYMAN_OPERATOR`, or else the user and host."""
    if name := os.environ.get("FERRYMAN_OPERATOR"):
        return name
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        user = str(os.getuid())
    return f"{user}@{socket.gethostname()}"
