"""Free loopback ports."""

import secrets
import socket

from .errors import ServerError

HOST = "127.0.0.1"

# Below the range that kernels give to outgoing connections, one of which could take a port while its server is down.
_PORTS = range(10000, 32000)
_claims: list[socket.socket] = []


def free_port() -> int:
    """Return a loopback port that nothing listens on, and that no running process has been given.

    The UDP port of the same number stays bound to reserve it, because a server may be slow to start, or down for a
    while.
    """
    for _ in range(1000):
        port = secrets.choice(_PORTS)
        claim = socket.socket(type=socket.SOCK_DGRAM)
        try:
            claim.bind((HOST, port))
            with socket.socket() as probe:
                probe.bind((HOST, port))
        except OSError:
            claim.close()
            continue
        _claims.append(claim)
        return port
    raise ServerError(f"no free port on {HOST} between {_PORTS.start} and {_PORTS.stop}")


def is_listening(port: int) -> bool:
    """Return whether something accepts connections on this loopback port."""
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((HOST, port)) == 0
