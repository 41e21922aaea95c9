import subprocess
import threading

from prometheus_client.parser import text_string_to_metric_families

from ferryman import database
from ferryman.console import watch
from ferryman.dev.ports import free_port
from ferryman.dev.programs import which
from ferryman.errors import Outage
from tests.console.scenes import open_shop, order
from tests.waiting import wait_until


def test_metrics_pass_promtool_and_count_what_happened(shop, visit, monkeypatch):
    open_shop(shop)
    monkeypatch.setattr(shop.broker, "lag", lambda subscription: 12)
    order(shop, "a"), order(shop, "b"), order(shop, "c", "unknown")
    shop.sql(
        "insert into invoice values (1, 1); update ferryman.to_serialize set registered_at = now() - interval '1h'"
    )
    text = visit().get("/metrics").text
    checked = subprocess.run([which("promtool"), "check", "metrics"], input=text, text=True, capture_output=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr
    samples = [it for family in text_string_to_metric_families(text) for it in family.samples]
    found = {" ".join([it.name.removeprefix("ferryman_"), *it.labels.values()]): it.value for it in samples}
    assert found["up"] == found["messages consumer orders processing_failed"] == 1
    assert (
        found["messages_finished_total consumer orders processed"] == found["delay_seconds_count consumer orders"] == 2
    )
    assert found["broker_lag_messages consumer orders"] == 12
    assert 3600 <= found["oldest_message_age_seconds producer invoices"] < 3700


def test_healthz_follows_the_findings_and_the_database(shop, visit):
    open_shop(shop)
    console = visit()
    shop.sql("insert into ferryman.stage values ('publish') on conflict do nothing")
    shop.sql("update ferryman.stage set dispatched_at = now() + interval '1 minute'")
    assert console.get("/healthz").status_code == 200
    shop.sql(
        "insert into invoice values (1, 1); update ferryman.to_serialize set registered_at = now() - interval '1h'"
    )
    (finding,) = console.get("/healthz").json["findings"]
    assert finding["cause"] == "its oldest message has waited 60 min (the limit is 5 min)"
    shop.drain()
    order(shop, "a", "unknown")
    answer = console.get("/healthz")
    assert (answer.status_code, answer.json["findings"][0]["location"]) == (503, 'consumer "orders"')

    database.point_at(f"postgresql://nobody@127.0.0.1:{free_port()}/none")
    assert console.get("/healthz").json["findings"][0]["location"] == "PostgreSQL"
    assert console.get("/healthz?live").status_code == 200
    assert "ferryman_up 0.0" in console.get("/metrics").text
    assert "PostgreSQL does not answer" in console.text("/", 503)


def test_a_probe_that_comes_seldom_still_hears_of_a_broker_that_is_down(shop, visit, monkeypatch):
    open_shop(shop)
    times_out = threading.Semaphore(0)

    def down(subscription):
        times_out.acquire(timeout=30)
        raise Outage("no broker answers")

    monkeypatch.setattr(shop.broker, "lag", down)
    for name in ("ASK_SECONDS", "STALE_SECONDS", "PROBE_SECONDS"):
        monkeypatch.setattr(watch, name, 0)
    console = visit()
    assert "no broker answers" not in console.get("/healthz").text
    times_out.release()
    wait_until(lambda: "no broker answers" in console.get("/healthz").text)
    times_out.release()
