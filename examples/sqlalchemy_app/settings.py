from ferryman import Consumer, Producer, Settings, Table

FERRYMAN = Settings(
    name="shop",
    producers=[
        Producer("orders", topic="shop.orders", source=Table("orders")),
        Producer("confirmations", topic="shop.confirmations"),
    ],
    consumers=[
        Consumer(
            "payments",
            topics=["bank.payments"],
            handler="shop.record_payment",
            using="shop.session",
            suppress=["orders"],
        ),
    ],
)
