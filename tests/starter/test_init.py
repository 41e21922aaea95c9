import json
import os
import runpy

import pytest
from click.testing import CliRunner

from ferryman.cli import main
from ferryman.config.validation import faults
from tests.docs.pages import block
from tests.processes import BIN, ROOT
from tests.waiting import wait_until


def init(*arguments, ok=True):
    result = CliRunner().invoke(main, ["init", *map(str, arguments)], catch_exceptions=False)
    assert (result.exit_code == 0) == ok, result.output
    return result.output


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def settings_in(folder):
    return runpy.run_path(folder / "settings.py")["FERRYMAN"]


def test_writes_a_valid_deployment_named_after_its_folder(tmp_path):
    folder = tmp_path / "new" / "My Café!"
    init(folder)
    modules = {"settings.py", "scheduler.py", "actors/__init__.py", "models/__init__.py", "handlers/__init__.py"}
    assert set(contents(folder)) == modules | {"Procfile", "app.json", ".python-version", "requirements.txt"}
    assert (settings_in(folder).name, faults(settings_in(folder))) == ("my-caf", [])
    assert json.loads((folder / "app.json").read_text()) == json.loads((ROOT / "app.json").read_text()) | {
        "name": "my-caf"
    }


def test_running_again_fills_the_gaps_and_overwrites_nothing(tmp_path):
    init(tmp_path)
    for name in ("settings.py", "handlers/__init__.py", "app.json"):
        (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    (tmp_path / "scheduler.py").unlink()
    init(tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["--name", 'a"b'], "cannot be a name"),
        (["--package", "../up"], "cannot be the name of a package"),
        (["--package", "json"], "cannot be the name of a package"),
        (["--package", "taken"], 'has its own "taken"'),
        (["--from-database"], "DATABASE_URL is not set"),
    ],
)
def test_a_refusal_writes_nothing(tmp_path, monkeypatch, arguments, reason):
    monkeypatch.delenv("DATABASE_URL", raising=False)
    (tmp_path / "taken.py").touch()
    assert reason in init(tmp_path, *arguments, ok=False)
    assert list(contents(tmp_path)) == ["taken.py"]


def test_the_draft_follows_the_keys_and_works_as_it_is(shop, tmp_path):
    assert "no tables" in init(tmp_path, "--from-database", ok=False)
    shop.sql(
        """create table product (id int primary key, parent int references product);
        create table orders (id int primary key);
        create table order_item (id int primary key, o int not null references orders, p int
            not null references product);
        create table "Remark" (id int primary key, o int not null references orders on delete cascade);
        create table review (id int primary key, p int not null references product);
        create table bundle (p int references product, o int references orders, primary key (o, p));
        create table reading (p int references product, value real);
        create table account (email text not null unique, password_hash text);
        create table log (line text); create table "a.b" (id int primary key);
        create table django_migrations (id int primary key);
        create schema "Sales"; create table "Sales".product (id int primary key);
        create table sales_product (id int primary key);
        create table "it's ""ø"" $x
        y" (id int primary key)"""
    )
    init(tmp_path, "--from-database", "--name", "shop")
    producers = settings_in(tmp_path).producers
    sources = {producer.source.name: producer.source for producer in producers}
    assert sources["orders"].parts == {"Remark": ["o"], "order_item": ["o"]}
    assert (sources["bundle"].by, sources["reading"].by, sources["product"].parts) == (["o"], ["p"], {})
    assert not {"log", "django_migrations", "order_item"} & set(sources)
    assert len(producers) == 9
    shop.configure(*producers)
    shop.sql("insert into account values ('a@example.org', 'hush')")
    shop.drain()
    assert shop.sent() == [("a@example.org", {"email": "a@example.org"})]


def test_lives_beside_an_applications_own_modules_procfile_and_broker(site):
    site.write("Procfile", "web: python app.py\n")
    site.write("requirements.txt", "flask\n")
    for module in ("settings", "models", "scheduler"):
        site.write(f"{module}.py", "raise SystemExit('not for Ferryman')")
    site.write(
        "actors.py",
        """
        import dramatiq, dramatiq.brokers.stub
        own = dramatiq.brokers.stub.StubBroker()
        dramatiq.set_broker(own)

        @dramatiq.actor
        def publish(): pass
        """,
    )
    before = contents(site.folder)
    assert "Add this to requirements.txt" in init(site.folder, "--name", site.name)
    assert contents(site.folder).items() > before.items()
    documented = block("docs/applications.md", "Your own modules, Procfile and Dramatiq broker", "procfile")
    assert (site.folder / "Procfile.ferryman").read_text() == documented.text

    site.write("messaging/actors/__init__.py", "from ferryman.actors import *\nimport actors")
    site.env["PATH"] = f"{BIN}:{os.environ['PATH']}"
    site.run("honcho", "-f", "Procfile.ferryman", "start", "release")
    honcho = site.start("honcho", "-f", "Procfile.ferryman", "start", "worker", "clock")
    try:
        calling = """if True:
            import actors as theirs, dramatiq
            from messaging import actors
            actors.enqueue.send("notes", body="hello")
            assert dramatiq.get_broker() is theirs.own and theirs.own.get_declared_actors() == {"publish"}"""
        site.run("python", "-c", calling)
        wait_until(lambda: site.sql("select status from ferryman.outgoing") == [("sent",)], timeout=60)
    finally:
        honcho.stop()
