from ferryman.actors.dispatchers import readers_wanted

from ferryman import Consumer, Producer, Table, database
from tests.dispatching import workers_wanted


def test_dispatch_finds_the_waiting_messages_without_touching_the_finished_ones(shop):
    shop.sql("create table product (id int primary key)")
    shop.configure(Producer("products", source=Table("product")), Consumer("inbox", topics=["in"], handler=print))
    shop.sql("insert into product values (1)")
    shop.feed("inbox", "a")
    shop.sql(
        "lock table ferryman.outgoing_history, ferryman.incoming_history, ferryman.outgoing_batch, "
        "ferryman.incoming_batch",
        on=shop.connect(),
    )
    with database.borrowed(), database.atomic():
        database.execute_sql("set local lock_timeout = '1s'")
        assert "serialize" in workers_wanted(shop.settings, "outgoing")
        assert workers_wanted(shop.settings, "incoming") == ["deserialize"]
        assert readers_wanted(shop.settings) == ["inbox"]
