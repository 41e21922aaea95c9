"""What the demo shows. Each scene checks what it claims, so the demo fails if Ferryman does."""

from decimal import Decimal

import ferryman
from models import Category, IncomingMessage, Invoice, InvoiceLine, OutgoingMessage, Product

from .audience import Audience, show


def edits_fold(audience: Audience) -> None:
    """Several edits of a row fold into one message with its latest state."""
    with ferryman.database.atomic():
        tea = Product.create(code="TEA", name="Green tea", price="4.00")
        for price in ("4.20", "4.40", "4.50"):
            Product.update(price=price).where(Product.id == tea.id).execute()
    show("the shop", "inserts a product at 4.00, then changes its price to 4.20, 4.40 and 4.50")
    _expect(audience.receive("shop.products")["price"], 4.5)
    audience.wait("the register", lambda: "sent" in _statuses("products"))
    show("the register", ", ".join(_statuses("products")))
    _expect(_statuses("products").count("sent"), 1)


def document(audience: Audience) -> None:
    """A document travels whole, and a change to one line sends it again."""
    with ferryman.database.atomic():
        invoice = Invoice.create(number="A-1", customer="Harbour Cafe")
        for quantity, price in ((2, "4.50"), (10, "4.10")):
            line = InvoiceLine.create(invoice=invoice, product=Product.get(code="TEA"), quantity=quantity, price=price)
    show("the shop", "writes an invoice with two lines")
    _expect([it["quantity"] for it in audience.receive("shop.invoices")["invoice_line"]], [2, 10])
    ferryman.database.execute_sql("update invoice_line set quantity = 12 where id = %s", [line.id])
    show("plain SQL", f"update invoice_line set quantity = 12 where id = {line.id}")
    _expect([it["quantity"] for it in audience.receive("shop.invoices")["invoice_line"]], [2, 12])


def atomic(audience: Audience) -> None:
    """A message exists only if its transaction commits."""
    with ferryman.database.atomic() as transaction:
        ferryman.enqueue("payments", key="A-1", data={"total": Decimal("99.00")})
        transaction.rollback()
    with ferryman.database.atomic():
        ferryman.enqueue("payments", key="A-1", data={"total": Decimal("58.20")})
    show("the shop", "enqueues a payment of 99.00 and rolls back, then one of 58.20 and commits")
    _expect(audience.receive("shop.payments"), {"total": 58.2})


def incoming(audience: Audience) -> None:
    """A product comes in from another system, and does not echo back."""
    registered = len(_statuses("products"))
    audience.send("mdm.products", "COF", {"code": "COF", "name": "Coffee", "price": 7.9})
    product = audience.wait("the handler", lambda: Product.get_or_none(code="COF"))
    show("the shop", f"now has {product.name} at {product.price}, and registered nothing for shop.products")
    _expect(len(_statuses("products")), registered)


def requeue(audience: Audience) -> None:
    """A rejected message waits for an operator, who mends the cause and requeues it."""
    audience.send("mdm.products", "MUG", {"code": "MUG", "name": "Mug", "price": 12, "category": "kitchen"})
    audience.wait("the rejection", lambda: IncomingMessage.get_or_none(key="MUG", status="processing_failed"))
    audience.operate("messages", "incoming", "--status", "processing_failed")
    Category.create(code="kitchen", name="Kitchen")
    show("the shop", "adds the category")
    audience.operate("requeue", "incoming", "--consumer", "catalogue", "--yes")
    product = audience.wait("the handler", lambda: Product.get_or_none(code="MUG"))
    show("the shop", f"now has {product.name} in {product.category.name}")
    _expect(IncomingMessage.get(key="MUG").status, "processed")


def _statuses(producer: str) -> list[str]:
    return [message.status for message in OutgoingMessage.filter(producer=producer).order_by(OutgoingMessage.id)]


def _expect(found: object, expected: object) -> None:
    if found != expected:
        raise ferryman.FerrymanError(f"it expected {expected!r}, and found {found!r}.")


SCENES = [edits_fold, document, atomic, incoming, requeue]
