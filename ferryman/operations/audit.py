"""Who did what."""

import getpass
import os
import socket

from ferryman.store.reports.audit import Act, acts, record

__all__ = ["Act", "acts", "operator", "record"]


def operator() -> str:
    """The name under which this process's acts are kept: `FERRYMAN_OPERATOR`, else user and host."""
    if name := os.environ.get("FERRYMAN_OPERATOR"):
        return name
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        user = str(os.getuid())
    return f"{user}@{socket.gethostname()}"
