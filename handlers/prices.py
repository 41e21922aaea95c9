"""The handlers of `prices.changed`, whose parameter is the `percent` to add."""

from collections.abc import Iterator
from decimal import Decimal

import ferryman
from models import Product

CHUNK = 500


def recalculate(job: ferryman.Job) -> None:
    """However often it is interrupted, each price changes once: a chunk commits together with the checkpoint."""
    factor = 1 + Decimal(job.params["percent"]) / 100
    last, done = job.checkpoint or (0, 0)
    total = done + Product.select().where(Product.id > last).count()
    for ids in job.while_time_remains(_ids_after(last)):
        with job.transaction():
            Product.update(price=Product.price * factor).where(Product.id.in_(ids)).execute()
            done += len(ids)
            job.checkpoint = (ids[-1], done)
            job.progress(done, total)


def notify(job: ferryman.Job) -> None:
    with job.transaction():
        if not job.checkpoint:
            ferryman.enqueue("notices", data={"prices": job.params})
            job.checkpoint = "sent"


def _ids_after(last: int) -> Iterator[list[int]]:
    chunk = Product.select(Product.id).order_by(Product.id).limit(CHUNK)
    while ids := [product.id for product in chunk.where(Product.id > last)]:
        yield ids
        last = ids[-1]
