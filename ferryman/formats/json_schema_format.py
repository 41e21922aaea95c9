"""`format="json_schema"`: JSON behind the id of its schema. The id is added or removed at the edge of the pipeline."""

from ferryman.formats.json_format import CONTENT_TYPE, dump, reader, schema, writer

__all__ = ["CONTENT_TYPE", "dump", "reader", "schema", "writer"]
