"""peewee models of the jobs."""

from peewee import BigIntegerField, DateTimeField, Field, IntegerField, TextField

from ferryman.store.messages.models import Stored


class JobRow(Stored):
    """The view `ferryman.jobs`: the unfinished jobs and the history."""

    id = BigIntegerField(primary_key=True)
    kind = TextField()
    name = TextField()
    status = TextField()
    event = TextField(null=True)
    key = TextField(null=True)
    pool = TextField()
    priority = IntegerField()
    params = Field()
    checkpoint = Field(null=True)
    result = Field(null=True)
    done = BigIntegerField(null=True)
    total = BigIntegerField(null=True)
    definition = TextField(null=True)
    step = TextField(null=True)
    created_at = DateTimeField()
    started_at = DateTimeField(null=True)
    due_at = DateTimeField(null=True)
    finished_at = DateTimeField(null=True)
    turns = IntegerField()
    stalls = IntegerField()
    crashes = IntegerField()
    error = TextField(null=True)
    journal = Field(null=True)

    class Meta:
        table_name = "jobs"
