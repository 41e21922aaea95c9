"""peewee models of the two registers, and of the small tables that steer the stages."""

from typing import Any

from peewee import (
    BigIntegerField,
    BlobField,
    BooleanField,
    DatabaseProxy,
    DateTimeField,
    Field,
    IntegerField,
    Model,
    TextField,
)

from ferryman.store.connection.database import database
from ferryman.store.connection.link import with_settings


class _WithSettings(DatabaseProxy):
    """`ferryman.database`, but a query outside any transaction runs under Ferryman's settings."""

    def execute(self, query: Any, **options: Any) -> Any:
        sql, parameters = database.get_sql_context(**options).sql(query).query()
        return database.execute_sql(with_settings(database.connection(), sql), parameters)  # type: ignore[no-untyped-call]


_registers = _WithSettings()
_registers.initialize(database)


class Stored(Model):
    """The base of Ferryman's models. Their tables are made by `ferryman migrate`, and never from the models."""

    class Meta:
        database = _registers
        schema = "ferryman"
        legacy_table_names = False


def tuples_of(query: Any) -> list[Any]:
    """Run a query, and return its rows as tuples. peewee's type hints take them for instances of the model."""
    return list(query.tuples())


class MessageModel(Stored):
    """The columns that the views `outgoing` and `incoming` share."""

    id = BigIntegerField(primary_key=True)
    status = TextField()
    key = TextField(null=True)
    topic = TextField(null=True)
    message_id = TextField(null=True)
    type = TextField(null=True)
    body = BlobField(null=True)
    content_type = TextField(null=True)
    headers = BlobField(null=True)
    raw_key = BlobField(null=True)
    reply_to = TextField(null=True)
    correlation_id = TextField(null=True)
    partition = IntegerField(null=True)
    offset = BigIntegerField(null=True)
    sequence = BigIntegerField(null=True)
    attempts = IntegerField()
    last_tried_at = DateTimeField(null=True)
    next_attempt_at = DateTimeField(null=True)
    finished_at = DateTimeField(null=True)
    error = TextField(null=True)
    journal = Field(null=True)
    held = BooleanField()
    stage = TextField(null=True)
    lane = IntegerField()
    position = BigIntegerField(null=True)
    key_hash = IntegerField()


class OutgoingMessage(MessageModel):
    """One outgoing message, finished or not, as the view `ferryman.outgoing` shows it."""

    producer = TextField()
    data = TextField(null=True)
    origin = TextField(null=True)
    registered_at = DateTimeField()
    ready_at = DateTimeField(null=True)

    class Meta:
        table_name = "outgoing"


class IncomingMessage(MessageModel):
    """One incoming message, finished or not, as the view `ferryman.incoming` shows it."""

    consumer = TextField()
    source = TextField(null=True)
    timestamp = DateTimeField(null=True)
    loaded_at = DateTimeField()
    log = TextField(null=True)

    class Meta:
        table_name = "incoming"


class LaneState(Stored):
    """A lane of a stage, with whether it has work, has no holder (`free`), and is not paused or resting (`open`)."""

    id = IntegerField()
    stage = TextField()
    name = TextField()
    served_at = DateTimeField()
    latest = BooleanField()
    free = BooleanField()
    open = BooleanField()
    has_work = BooleanField()
    unfolded_since = DateTimeField(null=True)
    reserved_for = TextField(null=True)


class WorkerSlot(Stored):
    """A running worker. It holds one of its stage's slots until `expires_at`, unless it renews its lease."""

    token = TextField(primary_key=True)
    stage = TextField()
    pool = TextField()
    slot = IntegerField()
    process = TextField()
    started_at = DateTimeField()
    expires_at = DateTimeField()
    behind = BooleanField()
    prefetched = IntegerField()
    error = TextField(null=True)

    class Meta:
        table_name = "worker"


class StageState(Stored):
    """A stage, with an operator's maximum of workers and the time of its dispatcher's last tick."""

    name = TextField(primary_key=True)
    max_workers = IntegerField(null=True)
    dispatched_at = DateTimeField(null=True)

    class Meta:
        table_name = "stage"


class EndpointRow(Stored):
    """A producer or a consumer, as the last migration stored it."""

    id = IntegerField(primary_key=True)
    kind = TextField()
    name = TextField()
    broker = TextField()
    lanes = IntegerField()
    latest = BooleanField()
    topic = TextField(null=True)
    captures = BooleanField()
    screened = BooleanField()
    max_body = IntegerField()
    fingerprint = TextField(null=True)
    former_names = Field()
    default_names = Field()
    retired = BooleanField()
    migrated_at = DateTimeField()

    class Meta:
        table_name = "endpoint"


class PauseRow(Stored):
    """A pause of one stage for one target, such as a producer or a broker."""

    stage = TextField()
    target = TextField()
    paused_at = DateTimeField()
    paused_by = TextField()
    reason = TextField(null=True)

    class Meta:
        table_name = "pause"
        primary_key = False
