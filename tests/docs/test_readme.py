from ferryman import database
from models import TABLES, Product
from tests.docs.pages import block


def test_the_example_sends_a_document_and_a_payment_and_handles_a_product_and_a_copy(shop):
    database.create_tables(TABLES)
    shop.sql("""create table customer (id int primary key);
        create table address (id int primary key, customer_id int references customer)""")
    example = block("README.md", "Ferryman").run()
    shop.configure(*example["FERRYMAN"].producers, *example["FERRYMAN"].consumers)
    shop.sql("""insert into product (code, name) values ('tea', 'Tea');
        insert into invoice (id, number, customer) values (1, 'A-1', 'c');
        insert into invoice_line values (1, 1, 1, 3, 1)""")
    with shop.connect() as connection:
        example["pay"](connection, 1)
    shop.feed("catalogue", {"key": "tea", "body": '{"name": "Green tea"}'})
    shop.feed("copy", {"key": "1", "body": '{"id": 1}'})
    shop.feed("copy", {"topic": "crm.address", "key": "2", "body": '{"id": 2, "customer_id": 1}'})
    shop.drain()
    shop.drain_until(lambda: shop.sql("table address") == [(2, 1)])
    ((key, invoice),) = shop.sent("shop.invoices")
    assert (key, [line["quantity"] for line in invoice["invoice_line"]]) == ("1", [3])
    assert shop.sent("shop.payments") == [("1", {"paid": True})]
    assert Product.get().name == "Green tea"
