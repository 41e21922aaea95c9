import pytest

from ferryman import Producer, Table, actors
from ferryman.actors import dispatchers, host


@pytest.fixture
def lanes(shop, monkeypatch):
    """Three producers' lanes, each with two changes of one key, the longest unserved first."""
    for name in "abc":
        shop.sql(f"create table {name} (id int primary key, n int)")
    shop.configure(*(Producer(name, source=Table(name)) for name in "abc"), interval=0.001)
    for name in "abc":
        shop.sql(f"insert into {name} values (1, 1); update {name} set n = 2")
    shop.sql("update ferryman.lane set served_at = now() - interval '1 day' + id * interval '1 s'")
    for module in (dispatchers, host):
        monkeypatch.setattr(module, "load_settings", lambda: shop.settings)
    return [lane for (lane,) in shop.sql("select distinct lane from ferryman.queued order by 1")]


def test_each_hint_names_a_lane_up_to_the_stages_maximum(shop, lanes, monkeypatch):
    hints = []
    monkeypatch.setattr(dispatchers, "hint", lambda *hint: hints.append(hint))
    shop.sql("insert into ferryman.stage (name) values ('serialize') on conflict do nothing")
    shop.sql("update ferryman.stage set max_workers = 2 where name = 'serialize'")
    actors.dispatch_outgoing()
    assert [lane for stage, lane in hints if stage == "serialize"] == lanes[:2]


@pytest.mark.parametrize("actor", [actors.serialize, actors.dedupe], ids=lambda actor: actor.actor_name)
@pytest.mark.parametrize(("named", "order"), [(2, [2, 0, 1]), (None, [0, 1, 2]), ("unknown", [0, 1, 2])])
def test_a_worker_starts_with_the_named_lane_and_goes_on_to_the_others(shop, lanes, monkeypatch, actor, named, order):
    monkeypatch.setattr(host, "host", host.Host(linger=0))
    actor(*([] if named is None else [999_999 if named == "unknown" else lanes[named]]))
    served = shop.sql(
        """select id from ferryman.lane
        where stage = 'serialize' and served_at > now() - interval '1 h' order by served_at"""
    )
    assert [lane for (lane,) in served] == [lanes[index] for index in order]
