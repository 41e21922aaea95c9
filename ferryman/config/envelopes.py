"""The options of Debezium's envelope."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from ferryman.config.declaration import Declaration


@dataclass(frozen=True, kw_only=True)
class Debezium(Declaration):
    """Debezium's envelope, for a connector that does not have the default settings. `"debezium"` is `Debezium()`.

    Args:
        schemas: Whether a producer embeds the schema, as `value.converter.schemas.enable` says.
        key_schemas: The same for keys. By default as `schemas`.
        prefix: The connector's `topic.prefix`, which is part of each schema's name. By default it is what precedes
            `.SCHEMA.TABLE` in the producer's topic, or else the deployment's name.
        decimal_handling_mode: The connector's `decimal.handling.mode`.
        time_precision_mode: The connector's `time.precision.mode`.
        tombstones_on_delete: Whether a producer sends a tombstone after each delete event.
        types: For a consumer of records that have no embedded schema, the SQL types of the source's columns, such as
            `{"price": "numeric(12,2)"}`. They say how the values are encoded.
    """

    schemas: bool = True
    key_schemas: bool | None = None
    prefix: str | None = None
    decimal_handling_mode: Literal["precise", "string", "double"] = "precise"
    time_precision_mode: Literal["adaptive", "connect"] = "adaptive"
    tombstones_on_delete: bool = True
    types: Mapping[str, str] = field(default_factory=dict)
