"""Avro as Kafka Connect's converters write it, turned into what Connect's JSON converter would have written.

Debezium says how a value is encoded by a name such as `io.debezium.time.MicroTimestamp`. The Avro converters keep that
name in the property `connect.name`, and the JSON converter in the schema that it embeds.
"""

from base64 import b64encode
from typing import Any

import msgspec

from ferryman import exact_json
from ferryman.formats.avro import reading
from ferryman.formats.avro.schemas import AvroType
from ferryman.formats.plan import Convert

_TYPES = {"int": "int32", "long": "int64", "enum": "string", "fixed": "bytes", "null": "string", "union": "string"}
_DECIMAL = "org.apache.kafka.connect.data.Decimal"
# For a schema that has Avro's logical types and not Connect's names.
_NAMES = {
    "decimal": _DECIMAL,
    "date": "org.apache.kafka.connect.data.Date",
    "time-millis": "org.apache.kafka.connect.data.Time",
    "timestamp-millis": "org.apache.kafka.connect.data.Timestamp",
    "local-timestamp-millis": "io.debezium.time.Timestamp",
    "time-micros": "io.debezium.time.MicroTime",
    "timestamp-micros": "io.debezium.time.MicroTimestamp",
    "local-timestamp-micros": "io.debezium.time.MicroTimestamp",
}


class ConnectReader(reading.AvroReader):
    """Decodes a body into `{"schema": ..., "payload": ...}`, with its values left in Connect's encodings."""

    def __init__(self, schema: AvroType) -> None:
        super().__init__(schema)
        self._schema = msgspec.Raw(exact_json.encode(_connect_schema(schema, ())))

    def __call__(self, encoded: bytes) -> Any:
        return {"schema": self._schema, "payload": super().__call__(encoded)}

    def scalar(self, of: AvroType) -> Convert | None:
        if of.kind in ("bytes", "fixed"):
            return lambda value: b64encode(value).decode()
        return super().scalar(of) if of.kind in ("float", "double") else None


def _connect_schema(of: AvroType, above: tuple[AvroType, ...]) -> dict[str, Any]:
    if of.optional:
        return _connect_schema(of.optional, above) | {"optional": True}
    schema: dict[str, Any] = {"type": of.declared.get("connect.type") or _TYPES.get(of.kind, of.kind)}
    if of.kind == "record":
        members = () if of in above else of.members
        fields = [_connect_schema(it.type, (*above, of)) | {"field": it.key} for it in members]
        schema = {"type": "struct", "fields": fields}
    elif of.kind == "array":
        schema["items"] = _connect_schema(of.inner[0], above)
    elif of.kind == "map":
        schema |= {"keys": {"type": "string", "optional": False}, "values": _connect_schema(of.inner[0], above)}
    schema["optional"] = of.is_nullable
    if name := of.declared.get("connect.name") or _NAMES.get(of.logical or "") or of.name:
        schema["name"] = name
    parameters = {"scale": str(of.declared.get("scale", 0))} if name == _DECIMAL else {}
    if parameters := parameters | of.declared.get("connect.parameters", {}):
        schema["parameters"] = parameters
    return schema
