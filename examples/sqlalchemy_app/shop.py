"""An SQLAlchemy application."""

import json
import os
import sys

from sqlalchemy import create_engine, make_url
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, scoped_session, sessionmaker

import ferryman

engine = create_engine(make_url(os.environ["DATABASE_URL"]).set(drivername="postgresql+psycopg2"))
session = scoped_session(sessionmaker(engine))


class Base(DeclarativeBase):
    pass


class Order(Base):
    __tablename__ = "orders"

    number: Mapped[str] = mapped_column(primary_key=True)
    paid: Mapped[int] = mapped_column(default=0)


def place_order(number, in_stock):
    session.add(Order(number=number))
    ferryman.enqueue("confirmations", key=number, data={"order": number}, using=session)
    if in_stock:
        session.commit()
    else:
        session.rollback()  # neither the order nor its messages remain


def record_payment(body, message):
    session.get_one(Order, message.key, with_for_update=True).paid += json.loads(body)["amount"]


if __name__ == "__main__":
    if sys.argv[1:] == ["create"]:
        Base.metadata.create_all(engine)
    else:
        place_order("A-1", in_stock=True)
        place_order("A-2", in_stock=False)
