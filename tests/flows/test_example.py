"""The example shop's flows and events, as its settings declare them."""

import os
import subprocess
import sys
from dataclasses import replace
from decimal import Decimal

import pytest

import ferryman
import models
import settings
from ferryman.config.loading import adopt
from ferryman.flows.findings import findings
from ferryman.operations.flows import find_run
from ferryman.operations.migrate import migrate
from tests.flows.functions import zipped
from tests.processes import ROOT

FORM = '<Permit number="P-1"><Holder>Åse</Holder><Address>1 Quay</Address><IssuedOn>2030-01-02</IssuedOn></Permit>'
STEPS = ["link", "download", "form", "check", "entry", "visit", "register", "inspect"]
MESSAGES = [
    ("inspection.visits", b"permit-1", '<Visit permit="P-1">1 Quay</Visit>'),
    ("registry.entries", b"permit-1", '<Entry kind="permit" number="P-1" date="2030-01-02">Åse</Entry>'),
]


@pytest.fixture
def example(flows):
    shop = flows.shop
    ferryman.database.create_tables(models.TABLES)
    shop.settings = adopt(replace(settings.FERRYMAN, brokers={"main": shop.broker}, database_url=shop.url))
    list(migrate(shop.settings))
    return shop


def approve(shop, url):
    shop.sql("insert into permit (archive_url) values (%s)", url)
    shop.sql("update permit set status = 'approved'")
    return shop.sql("select max(id) from ferryman.job")[0][0]


def sent(shop):
    return sorted((it.topic, it.key, it.body.decode().strip()) for it in shop.broker.sent)


def test_with_a_worker_killed_at_each_step_both_systems_get_their_message_once(example, serve):
    files = serve({"/1.zip": zipped({"form.xml": FORM, "plan.pdf": "%PDF"})})
    run = approve(example, files.url + "/1.zip")
    env = {**os.environ, "DATABASE_URL": example.url, "STORAGE_TOKEN": "Bearer letmein"}
    subprocess.run([sys.executable, "-m", "tests.flows.dying", *STEPS], cwd=ROOT, env=env, check=True, timeout=120)
    example.drain()
    assert (find_run(run).job.status, [it.step for it in find_run(run).history]) == ("done", STEPS)
    assert find_run(run).job.turns == 2 * len(STEPS)
    assert sent(example) == MESSAGES
    assert [headers["Authorization"] for _, _, headers, _ in files.requests] == ["Bearer letmein"] * 2


def test_a_late_archive_is_waited_for_and_a_faulty_form_is_reported(example, flows, serve):
    assert findings(example.settings) == []
    files = serve({"/1.zip": [(503, b"", {}), (404, b"", {}), zipped({"form.xml": FORM.replace("2030-01-02", "May")})]})
    run, stops = approve(example, files.url + "/1.zip"), []
    while (job := flows.advance(run).job).status == "waiting":
        stops.append(job.step)
        long_ago = '{"waiting_since": "2000-01-01T00:00:00Z"}'
        example.sql("update ferryman.job set due_at = now(), checkpoint = checkpoint::jsonb || %s", long_ago)
    assert (stops, job.status, job.step, sent(example)) == (["download", "wait"], "failed", "check", [])
    assert example.sql("select problem from permit")[0][0].startswith("check: the body breaks the contract permit.xsd")


def test_a_second_type_of_document_needs_only_yaml_and_xslt(example, flows, serve):
    form = "<Licence><Number>L-7</Number><Trader>Bo</Trader><ValidFrom>2030-03-04</ValidFrom></Licence>"
    flows.emit("licence.issued", id=7, url=serve({"/7.zip": zipped({"licence.xml": form})}).url + "/7.zip")
    example.drain()
    entry = '<Entry kind="licence" number="L-7" date="2030-03-04">Bo</Entry>'
    assert sent(example) == [("registry.entries", b"licence-7", entry)]


def test_prices_are_recalculated_once_and_announced(example, flows):
    example.sql("insert into product (code, name, price) select n, n, 10 from generate_series(1, 1100) n")
    flows.emit("prices.changed", percent=5)
    example.drain("jobs")
    assert example.sql("select distinct price from product") == [(Decimal("10.50"),)]
    assert example.sql("select done, total from ferryman.jobs order by id") == [(1100, 1100), (None, None)]
    assert example.sql("select count(*) from ferryman.outgoing where producer = 'notices'") == [(1,)]
