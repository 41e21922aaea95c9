import ferryman
from ferryman import Event, EventHandler, Fail, Ok
from tests.console.scenes import open_shop, words

FLOW = """
name: permit
trigger: approved
steps:
  - {id: link, use: sql, with: {query: "select 'https://files.example/1' as url"}}
  - {id: fetch, use: tests.console.test_work.fetch, with: {token: "${vars.token}"}, next: {fail.404: link}}
  - {id: send, use: enqueue, with: {producer: payments, key: "1", body: "{}"}}
"""


def mended():
    return ferryman.database.execute_sql("select from customer where name = 'mended'").rowcount


def fetch(step, token):
    return Ok() if mended() else Fail(code="500")


def reprice(job):
    job.progress(3, 10)
    if not mended():
        raise ValueError("no price list")


def emit(shop, event, **params):
    with ferryman.database.atomic():
        (job,) = ferryman.emit(event, params)
    shop.drain()
    return job


def test_a_failed_run_is_drawn_at_its_step_and_requeued(shop, visit, tmp_path):
    (tmp_path / "permit.yaml").write_text(FLOW)
    open_shop(shop, flows=tmp_path, flow_vars={"token": "hunter2"})
    run = emit(shop, "approved", password="hunter2")
    console = visit()
    assert console.page("/").xpath("//a[.='See the runs']/@href") == ["/flows?name=permit&status=failed"]
    assert "failed permit on approved step fetch" in console.text("/flows?status=failed")
    page = console.page(f"/jobs/{run}")
    assert page.xpath("//g[@class='current bad']/text[1]/text()") == ["▶ fetch"]
    assert page.xpath("//g[@class='ok']/text[1]/text()") == ["link"]
    assert "fetch fail 500 attempt 1" in words(page) and "fail.404" in words(page)
    assert "hunter2" not in words(page) + console.text("/settings")

    shop.sql("insert into customer values ('mended')")
    assert "Requeued 1 run." in words(console.submit(console.page(f"/flows/requeue?id={run}")))
    shop.drain()
    assert console.page(f"/jobs/{run}").xpath("//g[@class='current good']/text[1]/text()") == ["▶ end"]
    assert shop.sent() == [("1", {})]


def test_events_show_progress_and_only_those_counted_are_discarded(shop, visit):
    open_shop(shop, events=[Event("prices", [EventHandler(reprice)])])
    first = emit(shop, "prices")
    console = visit()
    assert "3 of 10" in (text := console.text(f"/jobs/{first}")) and "no price list" in text
    assert "nothing to discard" in console.text("/flows/discard?all=1")
    question = console.page("/events/discard?all=1")
    emit(shop, "prices")
    assert "Discarded 1 job." in words(console.submit(question))
    assert shop.sql("select status from ferryman.jobs order by id") == [("discarded",), ("failed",)]
    assert f"discard jobs {first}" in console.text("/audit")
