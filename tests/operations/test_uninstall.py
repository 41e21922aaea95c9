import pytest
from click.testing import CliRunner

from ferryman import Event, OnChange, Producer, Table
from ferryman.cli import main, uninstall

pytestmark = pytest.mark.empty_database


@pytest.fixture
def run(shop, monkeypatch):
    shop.sql("create table t (id int primary key) partition by hash (id)")
    shop.sql(
        "create table t0 partition of t for values with (modulus 1, remainder 0); create table u (id int primary key)"
    )
    events = [Event("changed", on=OnChange("u"))]
    shop.configure(Producer("ts", source=Table("t")), Producer("us", source=Table("u")), events=events)
    monkeypatch.setattr(uninstall, "read_settings", lambda: shop.settings)
    return lambda *arguments, **options: CliRunner().invoke(main, ["uninstall", *arguments], **options)


def remains(shop):
    return shop.sql(
        "select exists (select from pg_trigger where tgname ~ '^ferryman'), to_regnamespace('ferryman') is not null"
    )[0]


def test_triggers_go_and_what_is_registered_still_goes_out(shop, run):
    shop.sql("insert into t values (1)")
    assert run().exit_code == 0
    assert remains(shop) == (False, True)
    shop.sql("insert into t values (2)")
    shop.drain()
    assert shop.sent() == [("1", {"id": 1})]


def test_registers_go_only_when_asked_finished_and_confirmed(shop, run):
    shop.sql("insert into t values (1)")
    assert "unfinished work (messages: 1)" in run("--registers", "--yes").output
    shop.drain()
    assert "would drop the registers" in run("--registers", "--dry-run").output
    assert run("--registers", input="n\n").exit_code == 1
    assert remains(shop) == (True, True)
    assert run("--registers", input="y\n").exit_code == 0
    assert remains(shop) == (False, False)
    assert shop.sql("insert into t values (2); select count(*) from t") == [(2,)]
    assert "nothing to remove" in run("--registers").output


def test_the_applications_own_objects_are_never_dropped_along(shop, run):
    shop.sql(
        """create view report as select id from ferryman.outgoing;
        create trigger mine before update on u for each row when (not ferryman.is_incoming())
            execute function suppress_redundant_updates_trigger();
        insert into u values (1)"""
    )
    refusal = run("--registers", "--force", "--yes").output
    assert "view report" in refusal
    assert "trigger mine" in refusal
    assert remains(shop) == (True, True)
    shop.sql("drop view report; drop trigger mine on u")
    assert run("--registers", "--force", "--yes").exit_code == 0
    assert remains(shop) == (False, False)
