from ferryman import Producer, Settings, Table

FERRYMAN = Settings(
    name="shop",
    producers=[
        Producer("orders", topic="shop.orders", source=Table("orders")),
        Producer("confirmations", topic="shop.confirmations"),
        Producer("reminders", topic="shop.reminders"),
    ],
)
