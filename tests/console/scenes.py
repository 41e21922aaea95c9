"""A shop with something to show, and a visitor without a browser."""

import json

from lxml import html

import ferryman
from ferryman import Consumer, Producer, Reject, Table


def book(body, message):
    invoice = json.loads(body)
    message.log(f"looking for customer {invoice['customer']}")
    if not ferryman.database.execute_sql("select from customer where name = %s", [invoice["customer"]]).rowcount:
        raise Reject(f"there is no customer: {invoice['customer']!r}")


def open_shop(shop, *more, **options):
    shop.sql("create table invoice (id integer primary key, total numeric); create table customer (name text)")
    shop.sql("insert into customer values ('known')")
    shop.configure(
        Producer("invoices", source=Table("invoice")),
        Producer("payments"),
        Consumer("orders", topics=["web.orders"], handler=book),
        *more,
        **options,
    )


def order(shop, key, customer="known", **fields):
    """Load an order and handle it. Returns its message's id."""
    shop.feed("orders", {"key": key, "body": json.dumps({"customer": customer}), **fields})
    shop.drain("deserialize")
    return shop.sql("select max(id) from ferryman.incoming")[0][0]


class Visitor:
    def __init__(self, app, auth=None):
        self.client = app.test_client()
        self.auth = auth

    def get(self, address, **options):
        return self.client.get(address, **{"auth": self.auth} | options)

    def page(self, address, status=200):
        response = self.get(address)
        assert response.status_code == status, response.text
        return html.fromstring(response.text)

    def text(self, address, status=200):
        return words(self.page(address, status))

    def submit(self, page, action="", **fields):
        """Send the page's first POST form whose address ends with `action`, and return the page that follows."""
        form = next(it for it in page.forms if it.method == "POST" and it.action.endswith(action))
        data = {}
        for name, value in form.form_values():
            data.setdefault(name, []).append(value)
        response = self.client.post(form.action, data=data | fields, auth=self.auth)
        return self.page(response.location) if response.status_code == 303 else html.fromstring(response.text)


def words(page):
    return " ".join(" ".join(page.find(".//main").itertext()).split())
