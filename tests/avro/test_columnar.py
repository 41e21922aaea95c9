import json
from decimal import Decimal

import pytest

from ferryman import exact_json
from ferryman.errors import Reject
from ferryman.formats.avro import schemas
from ferryman.formats.avro.columnar import RowsWriter
from ferryman.formats.avro.writing import AvroWriter, Leniency
from tests.avro.samples import decimal, record

EDGES = [sign * 2**bits + step for bits in range(63) for sign in (1, -1) for step in (-1, 0, 1)]
MOMENTS = ["1970-01-01T00:00:00", "1969-12-31T23:59:59.999999", "2026-03-01T12:00:00.5", "9999-12-31T23:59:59"]


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("long", EDGES),
        (decimal(20, 0), EDGES),
        (decimal(22, 3), [Decimal(it).scaleb(-3) for it in EDGES]),
        ({"type": "long", "logicalType": "local-timestamp-micros"}, [*MOMENTS, "infinity"]),
        ({"type": "long", "logicalType": "timestamp-micros"}, [f"{it}+00:00" for it in MOMENTS]),
        ("string", ["", "é" * 32, "a" * 8191, "a" * 8192]),
    ],
)
def test_a_column_at_a_time_gives_the_bytes_of_fastavro(kind, values):
    schema = schemas.parse(json.dumps(record("Row", value=kind, optional=["null", kind], absent=["null", kind])))
    quick, usual = RowsWriter(schema), AvroWriter(schema, Leniency())
    rows = [{"value": it, "optional": it if n % 2 else None, "absent": None} for n, it in enumerate(values)]
    for some in ([], rows, *(rows[n : n + size] for n in range(len(rows)) for size in (1, 2))):
        assert quick([exact_json.encode(it).decode() for it in some], b"h") == [b"h" + usual(it) for it in some]


@pytest.mark.parametrize("text", ["1.5", "1.500", "15", '"NaN"', "null"])
def test_a_decimal_of_another_scale_is_not_misread(text):
    with pytest.raises(Reject):
        RowsWriter(schemas.parse(json.dumps(record("Row", a=decimal(5, 2)))))([f'{{"a":{text}}}'], b"")
