"""A handler: products from the master data system."""

import json
from decimal import Decimal

import ferryman
from models import Category, Product


def upsert(body: str | None, message: ferryman.Incoming) -> None:
    if body is None:
        # Invoices may still name a product that was withdrawn, so it is hidden and not deleted.
        Product.update(draft=True).where(Product.code == message.key).execute()
        return
    data = json.loads(body, parse_float=Decimal)
    if "code" not in data:
        raise ferryman.Reject(f"no 'code' at {message.topic}:{message.offset}")
    category = None
    if "category" in data and not (category := Category.get_or_none(code=data["category"])):
        raise ferryman.Reject(f"there is no category {data['category']!r}")
    Product.insert(
        code=data["code"], name=data["name"], price=data.get("price", 0), category=category, draft=False
    ).on_conflict(
        conflict_target=[Product.code], preserve=[Product.name, Product.price, Product.category, Product.draft]
    ).execute()
    message.log(f"stored product {data['code']}")
