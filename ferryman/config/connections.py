"""How a deployment's `max_connections` is divided among its processes."""

from ferryman.config.settings import Settings


def console_pool(settings: Settings) -> int:
    """Return the size of the console's connection pool.

    A command has the same, and so has a worker process until it knows how many others there are.
    """
    return max(settings.max_connections // 4, 1)


def worker_pool(settings: Settings, processes: int) -> int:
    """Return the size of each worker process's connection pool, which is under 1 if `processes` are too many.

    Each process has one more connection, for its leases.
    """
    # Each running handler has one of the ORM's own.
    orm = settings.max_workers("deserialize") if any(c.using is not None for c in settings.consumers) else 0
    return (settings.max_connections - console_pool(settings) - orm) // processes - 1
