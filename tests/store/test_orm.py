"""Enqueueing on, and handling with, each library's own connection."""

import asyncio
import json
from contextlib import closing, suppress
from types import SimpleNamespace

import django
import django.conf
import django.db
import peewee
import psycopg
import psycopg2.extras
import pytest
import sqlalchemy
from sqlalchemy import orm

import ferryman
from ferryman import Consumer, FerrymanError, Producer, Table


@pytest.fixture
def shop(shop):
    shop.sql(
        """create table entry (id int primary key, parent int references entry deferrable initially deferred);
        create table other (id int primary key)"""
    )
    return shop


def _peewee(url):
    db = peewee.PostgresqlDatabase(url)
    entry = peewee.Table("entry", ["id", "parent"]).bind(db)
    yield SimpleNamespace(using=db, add=lambda **row: entry.insert(**row).execute(), sql=db.execute_sql, end=db)
    db.close()


def _django(url):
    if not django.conf.settings.configured:
        django.conf.settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.postgresql"}})
        django.setup()

        class Entry(django.db.models.Model):
            parent = django.db.models.IntegerField(null=True)

            class Meta:
                app_label, db_table = "shop", "entry"

    address = psycopg2.extensions.parse_dsn(url)
    django.db.connection.settings_dict.update(NAME=address.pop("dbname"), OPTIONS=address)
    yield SimpleNamespace(
        using=django.db.connection,
        add=django.apps.apps.all_models["shop"]["entry"].objects.create,
        sql=lambda sql: django.db.connection.cursor().execute(sql),
        end=django.db.transaction,
    )
    django.db.connection.close()


class Base(orm.DeclarativeBase):
    pass


class Entry(Base):
    __tablename__ = "entry"
    id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
    parent: orm.Mapped[int | None]


def _sqlalchemy(url, driver="psycopg2", scoped=True):
    engine = sqlalchemy.create_engine(url.replace("postgresql", f"postgresql+{driver}", 1))
    session = orm.scoped_session(orm.sessionmaker(engine)) if scoped else orm.Session(engine)
    yield SimpleNamespace(
        using=session,
        add=lambda **row: session.add(Entry(**row)),
        sql=lambda sql: session.execute(sqlalchemy.text(sql)),
        end=session,
    )
    session.close()
    engine.dispose()


LIBRARIES = {
    "peewee": _peewee,
    "django": _django,
    "sqlalchemy": _sqlalchemy,
    "plain session on psycopg": lambda url: _sqlalchemy(url, "psycopg", scoped=False),
}


@pytest.fixture(params=LIBRARIES)
def app(request, shop):
    yield from LIBRARIES[request.param](shop.url)


def consume(shop, app, handler):
    shop.configure(
        Producer("entries", source=Table("entry")),
        Producer("others", source=Table("other")),
        Producer("notes"),
        Consumer("in", topics=["in"], handler=handler, using=app.using, suppress=["entries"], lanes=1),
    )


def ids(shop):
    return [number for (number,) in shop.sql("select id from entry order by id")]


def errors(shop):
    return [error for (error,) in shop.sql("select error from ferryman.incoming where error is not null order by id")]


def test_writes_commit_with_the_status_once_and_do_not_echo(shop, app):
    def handle(body, message):
        number = int(message.key)
        app.add(id=number, parent=99 if body == "dangling" else None)
        app.sql(f"insert into other select {number} where ferryman.is_incoming()")
        ferryman.enqueue("notes", key=number, data=number)
        message.log("100% done")
        if body == "raise":
            raise ValueError("no")
        if body == "wait":
            raise ferryman.Wait("other", {"id": 77})

    consume(shop, app, handle)
    bodies = {"1": "ok", "2": "raise", "3": "dangling", "4": "wait", "5": "ok"}
    shop.feed("in", *({"key": key, "body": body, "message_id": key} for key, body in bodies.items()))
    shop.drain()
    shop.feed("in", {"key": "1", "body": "ok", "message_id": "1"})
    shop.drain()

    failed = ["processing_failed"] * 2
    assert shop.statuses("incoming") == ["processed", *failed, "waiting", "processed", "duplicate"]
    assert ids(shop) == [1, 5]
    assert shop.sent("shop.entries") == []
    assert sorted(shop.sent("shop.others")) == [("1", {"id": 1}), ("5", {"id": 5})]
    assert sorted(shop.sent("shop.notes")) == [("1", 1), ("5", 5)]
    # One transaction wrote both: with the status undone, the write goes too.
    shop.sql("alter table ferryman.incoming_history add check (key <> '6')")
    shop.feed("in", {"key": "6", "body": "ok"})
    shop.drain()
    assert (ids(shop), shop.statuses("incoming")[-1]) == ([1, 5], "processing_failed")


def test_a_handler_cannot_end_the_transaction_or_hide_an_undone_write(shop, app):
    def handle(body, message):
        app.add(id=int(message.key))
        if body == "swallow":
            with suppress(Exception):
                app.add(id=1)
                app.end.flush()
        elif body != "ok":
            getattr(app.end, body)()
            raise ValueError("afterwards")

    consume(shop, app, handle)
    shop.feed(
        "in", *({"key": str(n), "body": it} for n, it in enumerate(["ok", "commit", "rollback", "swallow", "ok"], 1))
    )
    shop.drain()
    assert shop.statuses("incoming") == ["processed", *["processing_failed"] * 3, "processed"]
    assert ids(shop) == [1, 5]


def test_a_lost_connection_spends_no_attempt_and_is_opened_again(shop, app):
    calls = []

    def handle(body, message):
        calls.append(message.key)
        app.add(id=int(message.key))
        if calls == ["1", "2"]:
            app.sql("select pg_terminate_backend(pg_backend_pid())")

    consume(shop, app, handle)
    shop.feed("in", {"key": "1"}, {"key": "2"})
    shop.drain_until(lambda: shop.statuses("incoming") == ["processed"] * 2)
    assert (calls, ids(shop), errors(shop)) == (["1", "2", "1", "2"], [1, 2], [])


def test_a_sessions_usual_idioms_stay_inside_the_messages_transaction(shop):
    for app in _sqlalchemy(shop.url):

        def handle(body, message, app=app):
            with app.using() as session, session.begin():
                app.add(id=int(message.key))
            app.using.commit()
            if body == "remove":
                app.using.remove()

        consume(shop, app, handle)
        shop.feed("in", {"key": "1"}, {"key": "2", "body": "remove"}, {"key": "3"})
        shop.drain()
        assert ids(shop) == [1, 3]
        assert ["must not remove()" in error for error in errors(shop)] == [True]


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda engine: orm.sessionmaker(engine), "scoped_session, not sessionmaker"),
        (lambda engine: orm.Session(engine.execution_options(isolation_level="AUTOCOMMIT")), "AUTOCOMMIT"),
    ],
)
def test_messages_wait_with_the_reason_when_using_cannot_keep_the_promise(shop, make, reason):
    engine = sqlalchemy.create_engine(shop.url, poolclass=sqlalchemy.NullPool)
    consume(shop, SimpleNamespace(using=make(engine)), print)
    shop.feed("in", "{}")
    shop.drain()
    assert shop.statuses("incoming") == ["new"]
    assert reason in shop.sql("select error from ferryman.lane where error is not null")[0][0]


@pytest.mark.parametrize(
    "connect",
    [
        lambda url: psycopg2.connect(url, cursor_factory=psycopg2.extras.RealDictCursor),
        lambda url: psycopg.connect(url, row_factory=psycopg.rows.dict_row),
    ],
    ids=["psycopg2", "psycopg"],
)
def test_a_drivers_connection_enqueues_and_suppresses_on_its_transaction(shop, connect):
    shop.configure(Producer("entries", source=Table("entry")), Producer("notes"))
    with closing(connect(shop.url)) as connection:
        ferryman.enqueue("notes", key="lost", data=0, using=connection)
        connection.rollback()
        number = ferryman.enqueue("notes", key="kept", body=json.dumps("5% é"), headers={"a": "b"}, using=connection)
        with pytest.raises(FerrymanError, match='did you mean "notes"'):
            ferryman.enqueue("note", body="", using=connection)
        with ferryman.suppress("entries", using=connection):
            connection.cursor().execute("insert into entry values (1)")
        connection.cursor().execute("insert into entry values (2)")
        connection.commit()
    shop.drain()
    assert sorted(shop.sent()) == [("2", {"id": 2, "parent": None}), ("kept", "5% é")]
    assert shop.sql("select key from ferryman.outgoing where id = %s", number) == [("kept",)]


def test_an_asynchronous_connection_is_refused(shop):
    async def enqueue():
        async with await psycopg.AsyncConnection.connect(shop.url) as connection:
            ferryman.enqueue("notes", body="", using=connection)

    with pytest.raises(FerrymanError, match="asynchronous"):
        asyncio.run(enqueue())
