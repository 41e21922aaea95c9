import random
from dataclasses import replace

import pytest

from ferryman import FerrymanError, Lookup, Part, Producer, RecordSet, Table
from ferryman.operations import source_faults, unused_options
from ferryman.operations.backfill import start_backfill
from ferryman.operations.foreground import run_here
from ferryman.operations.migrate import tree_of
from ferryman.pipeline.outgoing import following, serialize
from ferryman.runtime.worker import Host, Worker
from ferryman.store.capture import documents
from ferryman.store.connection.link import db
from ferryman.store.messages import following as statements

ARTIST = Lookup("artist_id", columns=["name"])
TRACKS = Table("track", lookups={"album": Lookup("album_id", columns=["title"], lookups={"artist": ARTIST})})


@pytest.fixture(autouse=True)
def music(shop):
    shop.sql("""
        create table artist (id bigint primary key, name text, fee int);
        create table album (id int primary key, title text, artist_id int);
        create table track (id int primary key, album_id int, original int references track on delete set null);
        create table playlist (id int primary key);
        create table entry (playlist_id int, track_id int, primary key (playlist_id, track_id));
        insert into artist values (1, 'Ann'), (2, 'Bo');
        insert into album values (1, 'One', 1), (2, 'Two', 2);
        insert into track values (1, 1, null), (2, 1, 1), (3, 2, null), (4, null, null);
        insert into playlist values (1), (2); insert into entry values (1, 1), (1, 3), (2, 3)""")


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(following, "CHUNK_KEYS", 10)
    monkeypatch.setattr(following, "LIVE_KEYS", 4)


def sent_by(shop, statement):
    shop.broker.sent.clear()
    shop.sql(statement)
    shop.drain()
    return dict(shop.sent())


def stepper(shop):
    """Return a function that serializes one batch."""
    worker = Worker(shop.settings, Host(), "serialize", "stepper")
    worker.enlist()
    return lambda: serialize.step(worker)


def test_a_change_to_a_looked_up_row_sends_every_document_that_shows_it(shop):
    shop.configure(Producer("tracks", source=TRACKS))
    album = {"title": "One", "artist": {"name": "Anna"}}
    assert sent_by(shop, "update artist set name = 'Anna' where id = 1") == {
        "1": {"id": 1, "album_id": 1, "original": None, "album": album},
        "2": {"id": 2, "album_id": 1, "original": 1, "album": album},
    }
    assert sent_by(shop, "update artist set fee = 1; insert into artist values (9007199254740993, 'Too large')") == {}
    assert sent_by(shop, "update album set artist_id = 1 where id = 2")["3"]["album"]["artist"] == {"name": "Anna"}
    moved = sent_by(shop, "update album set id = 7 where id = 2; update track set album_id = 7 where id = 4")
    assert (moved["3"]["album"], moved["4"]["album"]["title"]) == (None, "Two")
    assert sent_by(shop, "insert into album values (2, 'Back')")["3"]["album"] == {"title": "Back", "artist": None}
    assert [it["album"]["artist"] for it in sent_by(shop, "truncate artist").values()] == [None] * 3
    assert set(shop.statuses()) <= {"sent", "duplicate"}


def test_parts_record_sets_and_a_table_that_refers_to_itself(shop):
    track = Lookup("track_id", columns=["id"], lookups={"album": Lookup("album_id", columns=["title"])})
    covers = Table("track", where="id > 1", lookups={"cover_of": Lookup("original", table="track")})
    shop.configure(
        Producer("lists", source=Table("playlist", parts={"entry": Part("playlist_id", [], lookups={"track": track})})),
        Producer("sets", source=RecordSet("entry", "playlist_id", lookups={"track": track}), keep="all"),
        Producer("covers", source=covers),
    )
    sent_by(shop, "update album set title = 'II' where id = 2")
    second = {"id": 3, "album": {"title": "II"}}
    assert dict(shop.sent("shop.lists"))["2"] == {"id": 2, "entry": [{"track": second}]}
    assert sorted((key, rows[-1]["track"]) for key, rows in shop.sent("shop.sets")) == [("1", second), ("2", second)]
    sent_by(shop, "update track set album_id = 2 where id = 1")
    assert [(key, it["cover_of"]["album_id"]) for key, it in shop.sent("shop.covers")] == [("2", 2)]


def test_keys_of_several_columns_other_spellings_and_partitions(shop, small_chunks):
    shop.sql("""
        create table rate (day date, "a%b" numeric, value int, primary key (day, "a%b")) partition by range (day);
        create table rate_all partition of rate default;
        create table sale (shop text, n int, size numeric, day date, primary key (shop, n),
            foreign key (size, day) references rate ("a%b", day));
        insert into rate values ('2030-01-02', 1.50, 1);
        insert into sale select 'it''s %', n, 1.5, '2030-01-02' from generate_series(1, 25) n""")
    shop.configure(Producer("sales", source=Table("sale", lookups={"rate": ["size", "day"]})))
    sent = sent_by(shop, "set datestyle = 'SQL, DMY'; update rate_all set value = 2")
    assert [body["rate"]["value"] for body in sent.values()] == [2] * 25


def test_a_foreign_key_on_a_partition_says_which_column_is_looked_up(shop):
    shop.sql("""
        create table branch (id int primary key, number int unique); insert into branch values (1, 2), (2, 1);
        create table sale (id int primary key, number int) partition by range (id);
        create table sale_all partition of sale (foreign key (number) references branch (number)) default""")
    shop.configure(Producer("sales", source=Table("sale", lookups={"branch": "number"})))
    assert sent_by(shop, "insert into sale values (1, 1)")["1"]["branch"] == {"id": 2, "number": 1}


def test_a_large_fan_out_costs_the_writer_one_row_and_lets_live_changes_pass(shop, small_chunks):
    shop.sql("insert into track select n, 2 from generate_series(5, 203) n")
    shop.configure(Producer("tracks", source=TRACKS))
    shop.sql("update artist set name = 'B' where id = 2")
    assert shop.statuses() == ["new"]
    step = stepper(shop)
    step()
    assert len(shop.statuses()) == following.CHUNK_KEYS + 1
    shop.sql("update track set original = 1 where id = 4; update album set title = 'I' where id = 1")
    for _ in range(2 * Producer.lanes):
        step()
    shop.drain("publish")
    assert {"1", "2", "4"} <= dict(shop.sent()).keys()
    assert len(shop.sent()) < 100

    # However often the row changes meanwhile, the documents are gone over once more at most.
    for name in "CDEFG":
        shop.sql("update artist set name = %s where id = 2", name)
        for _ in range(Producer.lanes):
            step()
    while step():
        shop.drain("publish")
    names = [body["album"]["artist"]["name"] for key, body in dict(shop.sent()).items() if key not in ("1", "2", "4")]
    assert names == ["G"] * 200
    assert len(shop.sent()) <= 403


@pytest.mark.parametrize("keep", ["latest", "all"])
def test_random_writes_between_chunks_leave_every_document_fresh(shop, small_chunks, keep):
    shop.sql("""insert into album select n, 'x', n % 2 + 1 from generate_series(3, 9) n;
        insert into track select n, greatest(n % 14 - 4, 1) from generate_series(5, 70) n""")
    producer = Producer("tracks", source=TRACKS, keep=keep)
    shop.configure(producer)
    run_here(shop.settings, start_backfill(shop.settings, "tracks").id)
    dice, step = random.Random(1), stepper(shop)
    writes = [
        "update artist set name = %(a)s::text where id = %(a)s %% 2 + 1",
        "update album set title = %(a)s::text where id %% 2 = %(b)s %% 2",
        "update album set artist_id = %(a)s %% 3 where id = %(b)s",
        "update track set album_id = %(b)s where id = %(a)s",
        "delete from track where id = %(a)s",
    ]
    for _ in range(40):
        shop.sql(dice.choice(writes) % {"a": dice.randrange(70), "b": dice.randrange(10)})
        for _ in range(dice.randrange(3)):
            step()
    while step():
        shop.drain("publish")
    shop.drain("publish")
    last = {it.key.decode(): it.body and bytes(it.body).decode() for it in shop.broker.sent}
    keys = [str(number) for number in range(1, 71)]
    with db.atomic():
        assert list(map(last.get, keys)) == documents.read(tree_of(producer), keys)


def test_a_failed_look_up_is_not_replaced_by_a_document_with_the_same_key(shop, monkeypatch):
    shop.configure(Producer("tracks", source=TRACKS))
    with monkeypatch.context() as broken:
        broken.setattr(statements, "first_documents", lambda *arguments: db.run("select 1 / 0"))
        assert sent_by(shop, "update album set title = 'I' where id = 1") == {}
    assert sent_by(shop, "update track set original = 3 where id = 1").keys() == {"1"}
    assert shop.statuses() == ["processing_failed", "sent"]


def test_rules_follow_a_reference_only_if_told_to(shop, tmp_path):
    (tmp_path / "track.yaml").write_text("""
table: track
match: [id]
fields:
  Id: id
  Album:
    column: album_id
    table: album
    match: [id]
    follow: true
    fields:
      Id: id
      Title: title
      Artist: {column: artist_id, table: artist, match: [id], fields: {Id: id, Name: name}}
""")
    producer = Producer("tracks", rules=str(tmp_path / "track.yaml"), source=TRACKS)
    shop.configure(producer)
    assert sent_by(shop, "update artist set name = 'A'") == {}
    assert sent_by(shop, "update album set title = 'II' where id = 2") == {
        "3": {"Id": 3, "Album": {"Id": 2, "Title": "II", "Artist": {"Id": 2, "Name": "A"}}}
    }
    assert [it.fix for it in source_faults.findings(producer)] == ['run create index on "public"."track" ("album_id")']
    (tmp_path / "in.yaml").write_text((tmp_path / "track.yaml").read_text().replace("follow:", "only: in\n    follow:"))
    assert "follow: true has no effect" in str(
        *unused_options.of_parts(Producer("in", rules=str(tmp_path / "in.yaml")))
    )
    assert "lookups= has no effect" in str(*unused_options.of_endpoint(shop.settings, producer))


def test_mistakes_missing_indexes_and_new_look_ups_are_named(shop):
    def faults(source):
        return [str(it) for it in source_faults.findings(Producer("tracks", source=source))]

    first, second = faults(TRACKS)
    assert '"track" has no index on (album_id), so each change to "album" reads all of it' in first
    assert 'create index on "public"."album" ("artist_id")' in second
    shop.sql("create index on track (album_id, id); create index on album (artist_id)")
    assert faults(TRACKS) == []
    assert 'did you mean "album_id"' in faults(Table("track", lookups={"album": "albun_id"}))[0]
    for lookups, error in [
        ({"original": Lookup("original", table="track")}, "is a column"),
        ({"album": Lookup("album_id", to="title")}, "is not unique"),
        ({"entry": "id"}, "it is not known where"),
    ]:
        with pytest.raises(FerrymanError, match=error):
            faults(Table("track", lookups=lookups))
    shop.configure(Producer("tracks", source=Table("track")))
    assert "its look-ups have changed" in "".join(shop.configure(Producer("tracks", source=TRACKS)))


def test_a_change_is_not_merged_into_one_of_another_origin(shop, small_chunks):
    shop.sql("insert into track select n, 2 from generate_series(5, 40) n")
    shop.configure(Producer("tracks", source=TRACKS, keep="all"))
    shop.sql("set local ferryman.origin = 'partner'; update artist set name = 'B' where id = 2")
    step = stepper(shop)
    step()
    shop.sql("update artist set name = 'C' where id = 2")
    while step():
        shop.drain("publish")
    assert shop.sql("select count(distinct key) from ferryman.outgoing where origin is null") == [(37,)]


@pytest.mark.parametrize("before", [False, True])
def test_a_waiting_fan_out_survives_a_deploy_and_an_altered_table(shop, small_chunks, before):
    shop.sql("insert into track select n, 2 from generate_series(5, 40) n")
    tracks = Table("track", lookups=TRACKS.lookups, before=before)
    shop.configure(Producer("tracks", source=tracks))
    shop.sql("update artist set name = 'B' where id = 2")
    stepper(shop)()
    # The new part takes over the look-up's trigger function, as they are numbered in order.
    shop.configure(Producer("tracks", source=replace(tracks, parts={"entry": "track_id"})))
    shop.sql("alter table artist alter id type int, add born date; update album set title = 'I' where id = 1")
    shop.drain()
    albums = {key: body["album"] for key, body in shop.sent()}
    assert albums.pop("1") == albums.pop("2") == {"title": "I", "artist": {"name": "Ann"}}
    assert list(albums.values()) == [{"title": "Two", "artist": {"name": "B"}}] * 37
