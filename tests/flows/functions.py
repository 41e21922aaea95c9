"""Steps that the tests' flows use."""

import io
import time
import zipfile
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from uuid import UUID

from ferryman import Fail, Ok, database

ODD = {
    "text": "a\0b\ud800é${event.id}",
    "bytes": b"\0\xff",
    "numbers": [Decimal("12345678901234567890.123456789"), Decimal("1.10"), 2**70, 0.5, True, None],
    "times": [datetime(2030, 1, 2, 3, 4, tzinfo=UTC), date(2030, 1, 2), timedelta(days=1, microseconds=1)],
    "id": UUID(int=5),
}
script = []
"""What `scripted` returns or raises, call by call."""
calls = []


def scripted(step, **inputs):
    calls.append((step, inputs))
    database.execute_sql("insert into note (text) values (%s)", [step.id])
    result = script.pop(0) if script else Ok()
    if isinstance(result, BaseException):
        raise result
    return result


def give(step, value=None, code=None):
    return Ok(value, code)


def refuse(step, value=None, code=None, critical=False):
    return Fail(value, code, critical=critical)


def odd(step):
    return ODD


def hang(step):
    while True:
        time.sleep(0.01)


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with io.BytesIO() as buffer:
        with zipfile.ZipFile(buffer, "w", method) as archive:
            for name, content in members.items():
                archive.writestr(name, content)
        return buffer.getvalue()
