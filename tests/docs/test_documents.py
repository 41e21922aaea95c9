"""The recipe for invoices and bank statements does what it shows."""

import re
import shlex
import sys

from click.testing import CliRunner

from ferryman import database
from ferryman.cli import main
from ferryman.rules.findings import findings
from tests.docs.pages import block, blocks

PAGE = "docs/documents.md"


def squeezed(xml):
    return re.sub(r"\s+", " ", re.sub(r">\s+<", "><", xml)).strip()


def test_the_recipe_runs_as_it_is_written(shop, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delenv("FERRYMAN_SETTINGS", raising=False)
    for each in blocks(PAGE):
        if each.title:
            each.write(tmp_path)
    shop.sql(block(PAGE, "The tables", "sql").text)
    for heading, language in (("The invoice", "xml"), ("The statements", "text")):
        result = CliRunner().invoke(main, shlex.split(block(PAGE, heading, "sh").text)[1:])
        assert squeezed(result.output) == squeezed(block(PAGE, heading, language).text)

    names = block(PAGE, "The settings").run()
    shop.configure(names["bills"], names["statements"])
    shop.sql("update bill set order_number = null")
    shop.feed("statements", (tmp_path / "march.xml").read_text())
    shop.drain()
    expected = re.sub("<cac:OrderReference>.*</cac:OrderReference>", "", block(PAGE, "The invoice", "xml").text)
    assert [squeezed(each.body.decode()) for each in shop.broker.sent] == [squeezed(expected)]
    assert shop.sql("select remark from entry") == [("B-17",)]
    with database.borrowed():
        assert findings(shop.settings) == []
