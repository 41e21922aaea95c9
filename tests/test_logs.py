import json
import logging

import pytest

from ferryman import Consumer, Producer
from ferryman.logs import RECURRING, OneLine, Waits
from tests.processes import Site
from tests.waiting import wait_until


def chatty(body, message):
    logging.getLogger("shop").warning("two\nlines at postgresql://shop:hunter2@db")
    raise ValueError("and\u2028more")


@pytest.mark.parametrize("as_json", [False, True])
def test_an_event_is_one_line_that_names_its_message(shop, caplog, as_json):
    shop.configure(Producer("notes"), Consumer("inbox", topics=["in"], handler=chatty))
    caplog.set_level(logging.DEBUG, "ferryman")
    caplog.handler.setFormatter(OneLine(as_json))
    caplog.clear()
    shop.feed("inbox", {"key": "k\r\n1"})
    shop.drain("deserialize")
    shop.sql("select ferryman.enqueue('notes', 'k2', '{}')")
    shop.drain("publish")
    lines = caplog.text.splitlines()
    assert len(lines) == 3 and "hunter2" not in caplog.text
    if as_json:
        events = [(it["message_id"], it["key"], it.get("status")) for it in map(json.loads, lines)]
        assert events == [(1, "k\r\n1", None), (1, "k\r\n1", "processing_failed"), (2, "k2", "sent")]
    else:
        assert lines[0].endswith(r"two\nlines at postgresql://shop:***@db consumer='inbox' message_id=1 key='k\r\n1'")
        assert lines[2].endswith("message 2, key 'k2', sent")


def test_the_workers_and_the_clock_log_json(tmp_path, database_url, redis_server):
    site = Site(tmp_path, database_url, redis_server.url)
    site.settings("""
        from ferryman.transports.memory import Memory
        FERRYMAN = Settings(
            NAME, brokers={"main": Memory()}, producers=[Producer("notes")], log_format="json", log_level="debug")""")
    try:
        site.ferryman("migrate")
        site.sql("select ferryman.enqueue('notes', 'k', '{}')")
        worker, clock = site.worker(), site.clock()
        line = wait_until(lambda: [it for it in worker.log_text.splitlines() if "sent" in it], timeout=60)[0]
        assert json.loads(line)["key"] == "k"
        assert json.loads(clock.log_text.splitlines()[0])["message"] == "the clock ticks every 1 s"
    finally:
        site.close()


def test_an_outage_is_not_logged_on_every_tick():
    waits = Waits()

    def is_said(second, text, name, extra=RECURRING):
        record = logging.makeLogRecord({"name": "ferryman", "msg": text, "args": (name,), "created": second} | extra)
        return waits.filter(record)

    assert [second for second in range(70) if is_said(second, "%s waits at publish", "a")] == [0, 30, 60]
    assert is_said(70, "%s waits at publish", "b")
    assert is_said(70, "%s waits", "a", {}) and is_said(70, "%s waits", "a", {})
