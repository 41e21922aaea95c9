"""`format="avro"`. Rules and default bodies work in JSON, which is encoded or decoded at the edge of the pipeline."""

import msgspec

from ferryman import exact_json
from ferryman.formats.avro import from_columns
from ferryman.formats.json_format import CONTENT_TYPE, dump, reader, writer
from ferryman.formats.plan import Plan

__all__ = ["CONTENT_TYPE", "dump", "reader", "schema", "writer"]


def schema(plan: Plan, stem: str) -> dict[str, str]:
    return {f"{stem}.avsc": msgspec.json.format(exact_json.encode(from_columns.of_plan(plan))).decode() + "\n"}
