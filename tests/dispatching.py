from ferryman.actors.dispatchers import pending_lanes

from ferryman.store.upkeep import schema


def workers_wanted(settings, direction):
    """Run a dispatcher's selection, and return the stage of each worker that it would start."""
    schema.require_current()
    return [stage for stage, _ in pending_lanes(settings, direction)]
