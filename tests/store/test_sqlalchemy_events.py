"""Enqueueing from SQLAlchemy's flush events, where the session cannot be flushed again."""

import pytest
import sqlalchemy
from sqlalchemy import event, orm

import ferryman
from ferryman import Producer, enqueueing


class Base(orm.DeclarativeBase):
    pass


class Order(Base):
    __tablename__ = "placed_order"
    id: orm.Mapped[int] = orm.mapped_column(primary_key=True)


@pytest.mark.filterwarnings("error::sqlalchemy.exc.SAWarning")
@pytest.mark.parametrize("name", ["before_flush", "after_flush", "after_flush_postexec", "after_insert"])
def test_messages_enqueued_during_a_flush_share_its_transaction(shop, monkeypatch, request, name):
    monkeypatch.setattr(enqueueing, "CHUNK_ROWS", 1)  # so that two messages need a savepoint
    shop.configure(Producer("notes"))
    engine = sqlalchemy.create_engine(shop.url, poolclass=sqlalchemy.NullPool)
    Base.metadata.create_all(engine)
    session = orm.Session(engine)

    def announce(*_):
        ferryman.enqueue("notes", key=f"{number}a", data=1, using=session)
        ferryman.enqueue_many("notes", [{"key": f"{number}{part}", "data": 1} for part in "bc"], using=session)
        with pytest.raises(ferryman.FerrymanError):
            ferryman.enqueue("no such producer", data=1, using=session)

    target = Order if name == "after_insert" else session
    event.listen(target, name, announce)
    request.addfinalizer(lambda: event.remove(target, name, announce))
    with session:
        for number, finish in ((1, session.rollback), (2, session.commit)):
            session.add(Order(id=number))
            session.flush()
            finish()
    shop.drain()
    assert sorted(key for key, _ in shop.sent()) == ["2a", "2b", "2c"]
    assert shop.sql("select id from placed_order") == [(2,)]
