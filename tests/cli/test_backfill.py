from ferryman import Producer, Table
from ferryman.cli import backfill as command


def test_several_producers_are_registered_parents_first(shop, ferryman, monkeypatch):
    monkeypatch.setattr(command, "load_settings", lambda: shop.settings)
    shop.sql("""
        create table product (id int primary key, successor int references product);
        create table country (id int primary key);
        create table city (id int primary key, country int references country);
        create table store (id int primary key, city int references city, manager int);
        create table staff (id int primary key, store int references store);
        alter table store add foreign key (manager) references staff;
        create table sale (id int primary key, staff int references staff);
        create table line (id int primary key, sale int references sale, product int references product);
        create table payment (id int primary key, sale int) partition by range (id);
        create table payment_1 partition of payment default;
        alter table payment_1 add foreign key (sale) references sale;
        insert into product values (1); insert into country values (1); insert into store values (1);
        insert into staff values (1); insert into sale values (1); insert into payment values (1)""")
    tables = [Table("payment"), Table("sale", parts={"line": "sale"})]
    tables += map(Table, ["staff", "store", "product", "country"])
    shop.configure(Producer("notes"), *(Producer(table.name, source=table) for table in tables))

    def registered():
        return [name for (name,) in shop.sql("select producer from ferryman.outgoing order by id")]

    assert "or give --all" in ferryman.text("backfill", code=2)
    assert "not both" in ferryman.text("backfill", "sale", "--all", code=2)
    assert "has no source" in ferryman.text("backfill", "country", "notes", code=1)
    assert registered() == []
    ferryman("backfill", "--all")
    assert registered() == ["product", "country", "staff", "store", "sale", "payment"]
    ferryman("backfill", "payment", "country", "payment")
    assert registered()[6:] == ["country", "payment"]

    def interrupted_at_sale(settings, producer, to):
        if producer == "sale":
            raise KeyboardInterrupt

    monkeypatch.setattr(command, "_run", interrupted_at_sale)
    assert "run: ferryman backfill sale payment\n" in ferryman.text("backfill", "--all", code=1)
