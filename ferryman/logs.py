"""The log of a worker, the clock or the console: one line an event, as text or as JSON."""

import json
import logging
from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

from ferryman.masking import MASK, is_secret, masked
from ferryman.messages import Incoming

log = logging.getLogger("ferryman")

handled: ContextVar[Sequence[Incoming]] = ContextVar("ferryman_handled", default=())
"""What a handler is working on, so that the lines which it logs can name the message."""

REPEAT_SECONDS = 30

RECURRING = {"recurring": True}
"""The `extra` of a line that is logged on every tick while its cause lasts. `Waits` thins such lines out."""

_STANDARD = {*vars(logging.makeLogRecord({})), *RECURRING, "message", "asctime"}
_ESCAPES = {code: ascii(chr(code))[1:-1] for code in (*range(32), *range(127, 160), 0x2028, 0x2029)}


class OneLine(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        text = masked(record.getMessage())
        about = _about(handled.get())
        trace = {"traceback": masked(self.formatException(record.exc_info))} if record.exc_info else {}
        if self._as_json:
            extra = {name: _plain(name, value) for name, value in vars(record).items() if name not in _STANDARD}
            head = {"time": time, "level": record.levelname.lower(), "logger": record.name, "pid": record.process}
            return json.dumps(head | {"message": text} | about | extra | trace | head, default=repr)
        fields = "".join(f" {name}={value!r}" for name, value in about.items())
        line = f"{time} {record.levelname} {record.name}[{record.process}] {text}{fields}"
        return "\n".join([line, *trace.values()]).translate(_ESCAPES)


class Waits(logging.Filter):
    """Lets each `RECURRING` line through once in `REPEAT_SECONDS`, as every lane meets an outage on every tick."""

    def __init__(self) -> None:
        super().__init__()
        self._said: dict[str, float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if not getattr(record, "recurring", False):
            return True
        said = {text: at for text, at in self._said.items() if abs(record.created - at) < REPEAT_SECONDS}
        text = record.getMessage()
        self._said = {text: record.created} | said  # replaced whole, as other threads are reading it
        return text not in said


def _about(messages: Sequence[Incoming]) -> dict[str, Any]:
    if len(messages) == 1:
        return {"consumer": messages[0].consumer, "message_id": messages[0].id, "key": messages[0].key}
    return {"consumer": messages[0].consumer, "messages": len(messages)} if messages else {}


def _plain(name: str, value: object) -> object:
    if is_secret(name):
        return MASK
    return value if value is None or isinstance(value, int) else masked(str(value))


def set_up(log_format: str, level: str, *default_formats: str) -> None:
    """Give the process's log Ferryman's format. A handler that the application has set up is left as it is.

    Args:
        log_format: "text" or "json".
        level: The level of Ferryman's own logger.
        default_formats: The formats of handlers that a framework, and not the application, may have set up.
    """
    logging.basicConfig(level=logging.INFO)
    sample = logging.LogRecord(log.name, logging.INFO, __file__, 0, "sample", (), None)
    defaults = {logging.Formatter(each).format(sample) for each in (logging.BASIC_FORMAT, *default_formats)}
    for handler in logging.getLogger().handlers:
        if type(handler.formatter) is logging.Formatter and _formatted(handler, sample) in defaults:
            handler.setFormatter(OneLine(log_format == "json"))
            handler.addFilter(Waits())
    log.setLevel(level.upper())


def _formatted(handler: logging.Handler, record: logging.LogRecord) -> str | None:
    try:
        return handler.format(record)
    except ValueError:  # the application's format has a field that its own filter adds
        return None


def finished(kind: str, name: str, status: str, messages: Iterable[tuple[int, str | None]]) -> None:
    """A line for each id and key, at the debug level. At any other, `messages` is not even read."""
    if log.isEnabledFor(logging.DEBUG):
        for number, key in messages:
            details = {kind: name, "message_id": number, "key": key, "status": status}
            log.debug('%s "%s": message %d, key %r, %s', kind, name, number, key, status, extra=details)
