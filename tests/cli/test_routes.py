from ferryman import Consumer, Kafka, Producer, RabbitMQ, Settings


def test_routes_follow_masks_and_templates(shop, ferryman):
    shop.settings = Settings(
        "bank",
        brokers={"bus": RabbitMQ(), "log": Kafka()},
        producers=[
            Producer("rates", broker="bus", topic="dv.all"),
            Producer("moves", broker="bus", topic="{branch}.audit"),
            Producer("copies", broker="log"),
        ],
        consumers=[Consumer("inbox", broker="bus", queue="dv.kaz", topics=["dv.all", "*.audit"], handler=print)],
    )
    assert [(it["producer"], it["topic"], it["queue"]) for it in ferryman.json("routes")] == [
        ("rates", "dv.all", "dv.kaz"),
        ("moves", "{branch}.audit", "dv.kaz"),
        (None, "*.audit", "dv.kaz"),
        ("copies", "bank.copies", None),
    ]
    assert "(another system)" in ferryman.text("routes")


def test_routes_keep_exchanges_apart_and_name_kafkas_groups(shop, ferryman):
    def by_region(change): ...

    shop.settings = Settings(
        "bank",
        brokers={"bus": RabbitMQ(), "log": Kafka()},
        producers=[
            Producer("rates", broker="bus", topic="dv.all"),
            Producer("copies", broker="log"),
            Producer("moves", broker="log", topic=by_region),
        ],
        consumers=[
            Consumer("far", broker="bus", queue="far", topics=["dv.#"], exchanges=["other"], handler=print),
            Consumer("one", broker="log", topics=["bank.copies"], handler=print),
            Consumer("two", broker="log", topics=["bank.copies", "mdm"], group="old", handler=print),
        ],
    )
    assert [tuple(it.values()) for it in ferryman.json("routes")] == [
        ("bus", "rates", "dv.all", None, None, None),
        ("bus", None, "dv.#", "far", "far", "from other"),
        ("log", "copies", "bank.copies", "bank.one", "one", None),
        ("log", "copies", "bank.copies", "old", "two", None),
        ("log", "moves", "by_region()", None, None, "each message chooses its topic"),
        ("log", None, "mdm", "old", "two", None),
    ]
