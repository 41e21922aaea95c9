"""Producers' tables as the catalog has them, kept between batches for as long as they are not altered."""

from dataclasses import dataclass

from ferryman.config.endpoints import Producer
from ferryman.config.settings import Settings
from ferryman.errors import FerrymanError
from ferryman.pipeline import conversion
from ferryman.store.capture import catalog, documents, source_changes
from ferryman.store.capture.documents import Shape, Tree
from ferryman.store.messages.leases import Overtaken


@dataclass(frozen=True)
class Source:
    """A producer's document, and the version of the tables' definitions that it was resolved under."""

    tree: Tree
    version: str

    def is_current(self) -> bool:
        """Return whether the tables are still defined as they were. It asks the catalog."""
        return _version(self.tree.shape) == self.version

    def require_current(self) -> None:
        """Have the batch done afresh if a table was altered between looking it up and reading its rows."""
        if not self.is_current():
            raise Overtaken


_sources: dict[tuple[object, int, Shape], Source] = {}


def source_of(settings: Settings, producer: Producer, endpoint: int, *, check: bool = True) -> Source | None:
    """Return the producer's document as its tables are now, or None if it has no source.

    Without `check` it may be as they last were, which saves a query. `require_current` then tells.
    """
    if (shape := conversion.shape_of(producer)) is None:
        return None
    place = (settings.database_url, endpoint, shape)
    source = _sources.get(place)
    if source is None or (check and not source.is_current()):
        # The version is read before the lookup, so a change in between shows as a stale version.
        version = _version(shape)
        source = Source(documents.resolve(shape), version)
        _require_migrated_key(source.tree, endpoint)
        _sources[place] = source
    return source


def _version(shape: Shape) -> str:
    """Return a digest of the present definitions of the document's tables."""
    return catalog.definition_version(shape.tables, migrated=True)


def _require_migrated_key(tree: Tree, endpoint: int) -> None:
    """Refuse to look rows up by one key while the triggers register another, as each would read as deleted."""
    registered, key = source_changes.key_columns(endpoint), [column.name for column in tree.by]
    # A key column that has only been renamed still holds the values that were registered.
    if registered and registered != key and set(registered) <= {column.name for column in tree.table.columns}:
        raise FerrymanError(
            f"its key is now ({', '.join(key)}), but its triggers register ({', '.join(registered)}); "
            "run `ferryman migrate`"
        )
