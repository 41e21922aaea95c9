"""Free loopback ports."""

import secrets
import socket

from .errors import ServerError

HOST = "127.0.0.1"

# Below the range that kernels give to outgoing connections, one of which could take a port while its server is down.
_PORTS = range(10000, 32000)
_given: set[int] = set()


def free_port() -> int:
    """A loopback port that nothing listens on, and that this process has not been given before."""
    for _ in range(1000):
        port = secrets.choice(_PORTS)
        if port in _given:
            continue
        with socket.socket() as probe:
            try:
                probe.bind((HOST, port))
            except OSError:
                continue
        _given.add(port)
        return port
    raise ServerError(f"no free port on {HOST} between {_PORTS.start} and {_PORTS.stop}")


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((HOST, port)) == 0
