"""How a deployment's `max_connections` is divided among its processes."""

from ferryman.config.settings import Settings


def console_pool(settings: Settings) -> int:
    """Also the pool of a command, and of a worker process until it knows how many others there are."""
    return max(settings.max_connections // 4, 1)


def worker_pool(settings: Settings, processes: int) -> int:
    """The pool of one worker process, which has one more connection for its leases. Under 1 if there is no room."""
    # Each running handler has one of the ORM's own.
    orm = settings.max_workers("deserialize") if any(c.using is not None for c in settings.consumers) else 0
    return (settings.max_connections - console_pool(settings) - orm) // processes - 1
