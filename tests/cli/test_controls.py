from ferryman import Consumer, Producer, Table


def test_a_pause_stops_its_target_alone_and_loses_nothing(shop, ferryman):
    shop.sql("create table product (id integer primary key)")
    shop.configure(Producer("products", source=Table("product")), Producer("cards", source=Table("product")))
    assert ferryman.text("pause", "--producer", "cards") == 'paused serialize, publish for producer "cards"\n'
    shop.sql("insert into product values (1)")
    shop.drain()
    assert [it.topic for it in shop.broker.sent] == ["shop.products"]
    ferryman("pause", "publishing", "--broker", "main")
    assert 'still paused: publish for broker "main"' in ferryman.text("resume", "--producer", "cards")
    shop.drain()
    assert sorted(shop.statuses()) == ["ready", "sent"]
    ferryman("resume")
    shop.drain()
    assert shop.statuses() == ["sent", "sent"]
    assert [it["action"] for it in ferryman.json("audit")] == ["resume", "resume", "pause", "pause"]


def test_registration_is_paused_only_by_name(shop, ferryman):
    shop.sql("create table product (id integer primary key)")
    shop.configure(Producer("products", source=Table("product")))
    ferryman("pause")
    shop.sql("insert into product values (1)")
    assert "are not recorded" in ferryman.text("pause", "register")
    shop.sql("insert into product values (2)")
    ferryman("resume")
    shop.drain()
    assert shop.sent() == [("1", {"id": 1})]


def test_a_pause_after_failures_is_an_error_until_resumed(shop, ferryman):
    shop.configure(
        Consumer("prices", topics=["t"], handler=lambda body, message: 1 / int(body), pause_after=2, lanes=1)
    )
    shop.feed("prices", "0", "0", "1")
    shop.drain()
    (pause,) = [it for it in ferryman.json("status")[0]["findings"] if "paused" in it["cause"]]
    assert (pause["severity"], pause["fix"]) == ("error", "run `ferryman resume --consumer prices`")
    ferryman("resume", "--consumer", "prices")
    shop.drain()
    assert shop.statuses("incoming")[-1] == "processed"


def test_a_maximum_of_workers_is_set_and_taken_back(shop, ferryman):
    shop.configure(Producer("payments"), workers={"publish": 3})
    for given, maximum in (("7", 7), ("default", 3)):
        assert {it["name"]: it["maximum"] for it in ferryman.json("workers", "publish", given)}["publish"] == maximum
