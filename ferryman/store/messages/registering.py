"""The statements by which an application registers messages. They take only text, so that any driver can run them."""

from collections.abc import Mapping, Sequence

from ferryman.store.connection.bulk import as_json

PRODUCER_NAMES = "select ferryman.producer_names()"
_REGISTER = "select id, refusal from ferryman.register(%s, %s::json)"
# An earlier release's function would ignore the delay, and the message would go at once.
_REGISTER_DELAYED = f"""{_REGISTER} where to_regtype('ferryman.producer_name') is not null
    union all select null, 'delays need registers that are up to date; run `ferryman migrate`'
    where to_regtype('ferryman.producer_name') is null"""


def statement(producer: str, messages: Sequence[Mapping[str, object]]) -> tuple[str, list[str]]:
    """Return SQL and its parameters. It gives each message's id, or one row with the reason why all are refused."""
    delayed = any("delay" in message or "at" in message for message in messages)
    return _REGISTER_DELAYED if delayed else _REGISTER, [producer, as_json(messages)]
