"""An application with a peewee database of its own."""

import json
import os
import sys

import peewee

import ferryman

db = peewee.PostgresqlDatabase(os.environ["DATABASE_URL"].replace("postgres://", "postgresql://", 1))


class Order(peewee.Model):
    number = peewee.TextField(primary_key=True)
    paid = peewee.IntegerField(default=0)

    class Meta:
        database = db
        table_name = "orders"


def place_order(number, in_stock):
    with db.atomic() as transaction:
        Order.create(number=number)
        ferryman.enqueue("confirmations", key=number, data={"order": number}, using=db)
        if not in_stock:
            transaction.rollback()  # neither the order nor its messages remain


def record_payment(body, message):
    Order.update(paid=Order.paid + json.loads(body)["amount"]).where(Order.number == message.key).execute()


if __name__ == "__main__":
    if sys.argv[1:] == ["create"]:
        db.create_tables([Order])
    else:
        place_order("A-1", in_stock=True)
        place_order("A-2", in_stock=False)
