"""One module serves as the settings of both Django and Ferryman."""

import os

from psycopg2.extensions import parse_dsn

from ferryman import Consumer, Producer, Settings, Table

os.environ.setdefault("DJANGO_SETTINGS_MODULE", __name__)

_address = parse_dsn(os.environ["DATABASE_URL"])
DATABASES = {
    "default": {"ENGINE": "django.db.backends.postgresql", "NAME": _address.pop("dbname"), "OPTIONS": _address}
}
INSTALLED_APPS = ["shop"]

FERRYMAN = Settings(
    name="shop",
    setup="django.setup",
    producers=[
        Producer("orders", topic="shop.orders", source=Table("orders")),
        Producer("confirmations", topic="shop.confirmations"),
    ],
    consumers=[
        Consumer(
            "payments",
            topics=["bank.payments"],
            handler="shop.orders.record_payment",
            using="django.db.connection",
            suppress=["orders"],
        ),
    ],
)
