"""peewee models of the audit log and of the alerts."""

from peewee import BigAutoField, BigIntegerField, DateTimeField, TextField
from playhouse.postgres_ext import ArrayField

from ferryman.store.messages.models import Stored


class AuditRow(Stored):
    id = BigAutoField()
    at = DateTimeField()
    by = TextField()
    action = TextField()
    target = TextField()
    detail = TextField(null=True)
    messages = BigIntegerField(null=True)

    class Meta:
        table_name = "audit"


class AlertRow(Stored):
    location = TextField()
    measure = TextField()
    text = TextField()
    crossed_at = DateTimeField()
    told = ArrayField(TextField, index=False)

    class Meta:
        table_name = "alert"
        primary_key = False


class AlertRound(Stored):
    """One row: when the last round of alerts ended or, while one is under way, when it may be given up for dead."""

    ends_at = DateTimeField()

    class Meta:
        primary_key = False
