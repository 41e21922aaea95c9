import json
import sys

import pytest
from click.testing import CliRunner

from ferryman.cli.rules import rules
from ferryman.formats.contracts import Contract
from ferryman.rules import Rules
from tests.rules.shop import BODY, INVOICE, take


@pytest.fixture
def run(db, write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delenv("FERRYMAN_SETTINGS", raising=False)
    take(Rules(write("invoice.yaml", INVOICE)), BODY)

    def run(*arguments, code=0, input=None):
        result = CliRunner().invoke(rules, arguments, input=input, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result.output

    return run


def test_try_prints_the_body(run):
    assert run("try", "invoice.yaml", "--key", "A1") == BODY + "\n"
    assert "no row has (number) = A2" in run("try", "invoice.yaml", "--key", "A2", code=1)


def test_apply_shows_the_changes_and_rolls_them_back(run, write):
    write("body.json", '{"Number": "A1", "State": "D", "Lines": [{"Sku": "z"}]}')
    lines = run("try", "invoice.yaml", "--apply", "body.json").splitlines()
    assert lines[0] == 'update invoice: id = 1, state: "posted" -> "draft"'
    assert [line.split(":")[0] for line in lines[1:4]] == ["delete invoice_line"] * 2 + ["insert invoice_line"]
    gone = run("try", "invoice.yaml", "--key", "A1", "--tombstone", "--json").splitlines()
    assert [json.loads(line)["table"] for line in gone] == ["invoice_line", "invoice_line", "invoice"]
    made = run("try", "invoice.yaml", "--apply", "-", input="<Invoice><Number>B</Number></Invoice>")
    assert made.startswith('insert invoice: id = 2, number = "B"')
    assert run("try", "invoice.yaml", "--apply", BODY) == "nothing would change\n"


def test_a_draft_follows_the_foreign_keys_and_works_as_it_is(db, run):
    db.run("drop table line_tax")
    run("new", "invoice", "--output", "drafts/new.yaml")
    body = run("try", "drafts/new.yaml", "--key", "A1")
    document = json.loads(body)
    assert (document["customer"], len(document["invoice_line"]), "id" in document) == ({"tax_id": "77"}, 2, False)
    assert run("try", "drafts/new.yaml", "--apply", body) == "nothing would change\n"
    assert "exists already" in run("new", "invoice", "--output", "drafts/new.yaml", code=1)
    assert 'did you mean "invoice"' in run("new", "invoce", code=1)


def test_a_draft_leaves_out_what_looks_like_a_secret(db, run, write):
    db.run("""
        create table account (id int primary key, email text not null unique, password_hash text);
        create table account_key (account int references account, token text);
        insert into account values (1, 'a', 'hash')""")
    write("account.yaml", run("new", "account"))
    assert run("try", "account.yaml", "--key", "a") == '{"email":"a"}\n'


def test_a_schema_that_cannot_be_written_is_an_error(run):
    assert "No such file" in run("schema", "--editor", "--output", "gone/rules.json", code=1)


def test_a_draft_copes_with_odd_names_and_a_table_that_refers_to_itself(db, run, write):
    db.run("""
        create table "Odd one" (id int primary key, "null" text, "a: b" int, a_b int, up int references "Odd one");
        insert into "Odd one" values (1, 'n', 2, 3, 1)""")
    write("odd.yaml", run("new", "Odd one"))
    assert run("try", "odd.yaml", "--key", "1") == '{"id":1,"null":"n","a: b":2,"a_b":3,"up":1}\n'


@pytest.mark.parametrize(("format", "name"), [("json", "c.json"), ("xml", "c.xsd")])
def test_schema_writes_the_contract_of_the_bodies(run, tmp_path, format, name):
    run("schema", "invoice.yaml", "--output", name)
    assert run("schema", "invoice.yaml", "--format", format) == (tmp_path / name).read_text()
    body = run("try", "invoice.yaml", "--key", "A1", "--contract", name)
    assert Contract(name).breaches(body.replace("Number", "Nr"))
