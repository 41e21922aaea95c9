"""A FastAPI application on SQLAlchemy's AsyncSession and asyncpg. Serve it with `uvicorn shop:app`."""

import asyncio
import os
from contextlib import asynccontextmanager
from datetime import timedelta

from fastapi import FastAPI, HTTPException
from sqlalchemy import make_url
from sqlalchemy.ext.asyncio import async_sessionmaker, create_async_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

import ferryman

IN_STOCK = 10

engine = create_async_engine(make_url(os.environ["DATABASE_URL"]).set(drivername="postgresql+asyncpg"))
Session = async_sessionmaker(engine)


class Base(DeclarativeBase):
    pass


class Order(Base):
    __tablename__ = "orders"

    number: Mapped[str] = mapped_column(primary_key=True)
    quantity: Mapped[int]


@asynccontextmanager
async def lifespan(app):
    yield
    await engine.dispose()


app = FastAPI(lifespan=lifespan)


@app.post("/orders/{number}", status_code=201)
async def place_order(number: str, quantity: int):
    async with Session.begin() as session:
        session.add(Order(number=number, quantity=quantity))
        await ferryman.enqueue_async("confirmations", number, data={"order": number}, using=session)
        await ferryman.enqueue_async(
            "reminders", number, data={"order": number}, delay=timedelta(days=3), using=session
        )
        if quantity > IN_STOCK:
            raise HTTPException(409, "out of stock")  # neither the order nor its messages remain
    return {"order": number}


async def create_tables():
    async with engine.begin() as connection:
        await connection.run_sync(Base.metadata.create_all)
    await engine.dispose()


if __name__ == "__main__":
    asyncio.run(create_tables())
