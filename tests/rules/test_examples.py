"""The examples in the manual and in the example shop do what they show."""

import json
import re
from pathlib import Path

import pytest

from ferryman import Rules, database, exact_json
from ferryman.rules.rule_file import editor_schema
from models.shop import TABLES
from tests.rules.shop import INVOICE, body_of, take
from tests.rules.test_contracts import XSD, template
from tests.rules.test_findings import found

ROOT = Path(__file__).parents[2]
PAGES = (ROOT / "docs/rules.md").read_text("utf-8") + (ROOT / "docs/contracts.md").read_text("utf-8")
PAIRS = re.findall(r"```yaml\n(.*?)```\s*```(json|xml)\n(.*?)```", PAGES, re.DOTALL)


@pytest.mark.parametrize("index", range(PAGES.count("```yaml")))
def test_each_file_takes_and_gives_the_body_below_it(rules_of, index):
    text, format, body = PAIRS[index]
    rules = rules_of(text, format=format)
    take(rules, body)
    sent = body_of(rules, "d1" if body.startswith("[") else "A1")
    if format == "json":
        assert sent.encode() == exact_json.encode(exact_json.parse(body))
    else:
        assert sent.endswith(re.sub(r"\n *", "", body))


def test_the_settings_shown_are_sound(db, write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {"invoice.yaml": INVOICE, "payment.json": "{}", "registry.xsd": XSD.format("")}
    for name, text in (files | dict.fromkeys(["to-registry.xsl", "from-registry.xsl"], template(""))).items():
        write(name, text)
    names = {}
    exec("\n".join(re.findall(r"^from ferryman import .*", PAGES, re.MULTILINE)), names)
    endpoints = [eval(line, names) for line in re.findall(r"^(?:Producer|Consumer)\(.*", PAGES, re.MULTILINE)]
    assert (len(endpoints), found(*endpoints)) == (8, "")


def test_the_shops_rules_fit_its_tables(db):
    db.run("drop schema public cascade; create schema public")
    database.create_tables(TABLES)
    rules, product = Rules(ROOT / "handlers/rules/invoice.yaml"), {"Code": "b", "Name": "Bolt"}
    invoice = {"Number": "1", "Date": "31.01.2024", "Customer": "Acme"}
    invoice["Lines"] = [{"Product": product, "Quantity": 2, "Price": 1.25}]
    take(Rules(ROOT / "handlers/rules/product.yaml"), product)
    take(rules, invoice)
    assert json.loads(body_of(rules, "1")) == invoice


def test_the_published_schema_is_current():
    published = json.loads((ROOT / "handlers/rules/rules.schema.json").read_text("utf-8"))
    assert published == editor_schema(), "run: ferryman rules schema --editor -o handlers/rules/rules.schema.json"
