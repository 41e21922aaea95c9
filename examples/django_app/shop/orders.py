import json

from django.db import connection, transaction
from django.db.models import F

import ferryman

from .models import Order


def place_order(number, in_stock):
    with transaction.atomic():
        Order.objects.create(number=number)
        ferryman.enqueue("confirmations", key=number, data={"order": number}, using=connection)
        if not in_stock:
            transaction.set_rollback(True)  # neither the order nor its messages remain


def record_payment(body, message):
    Order.objects.filter(number=message.key).update(paid=F("paid") + json.loads(body)["amount"])
