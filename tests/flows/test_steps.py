import gzip
import logging
import tracemalloc
import zipfile
from decimal import Decimal

import pytest

from ferryman import Event, EventHandler, Fail, Ok, Producer, Reject, Step
from ferryman.flows.steps.archive import unzip
from ferryman.flows.steps.control import branch
from ferryman.flows.steps.http import http
from tests.flows.functions import zipped

STEP = Step("s", "f", 1, 1, "key-1", {}, {}, {}, None)


def test_sql_takes_text_as_text_and_keeps_numbers_exact(flows):
    flows.define("""
        - {id: put, use: sql, with: {query: "insert into note (text) values (%(t)s)", params: {t: "${event.text}"}}}
        - id: one
          use: sql
          with: {query: "select %(n)s::numeric n, %(j)s::jsonb j", params: {n: "${event.n}", j: {n: "${event.n}"}}}
        - {id: all, use: sql, with: {query: "select text from note where text like '%'", rows: all}}
        - {id: maybe, use: sql, with: {query: "select 1 where false", rows: optional}}
        - {id: none, use: sql, with: {query: "select 1 where false"}, next: {fail.empty: bad}}
        - {id: bad, use: sql, with: {query: "select 1 / 0"}}""")
    text, n = "'); drop table note; -- %s ${put}", Decimal("12345678901234567890.10")
    history = flows.run(text=text, n=n).history
    assert [it.value for it in history[:4]] == [{"count": 1}, {"n": n, "j": {"n": n}}, [{"text": text}], None]
    assert [it.code for it in history[3:]] == ["empty", "empty", "22012"]


def test_an_ambiguous_input_or_row_fails_its_step(flows):
    flows.define(
        """
        - {id: row, use: sql, with: {query: "select 1 id, 2 id"}, next: {fail: send}}
        - {id: send, use: enqueue, with: {producer: out, key: k, deleted: "${event.gone}"}}""",
        Producer("out"),
    )
    assert [it.error for it in flows.run(gone="false").history] == [
        'the query gives two columns named "id"; rename one with AS',
        "deleted: must be true or false, not text",
    ]
    assert flows.shop.sent() == []


def test_export_validate_enqueue_and_emit(flows):
    flows.shop.sql("create table line (id int primary key, note_id int references note, sku text)")
    flows.shop.sql("insert into note values (1, 'hi'); insert into line values (1, 1, 'a')")
    flows.write("rules/line.yaml", "fields: {Sku: sku}")
    fields = "{Id: id, Text: text, Lines: {rows: line, by: note_id, include: line.yaml}}"
    flows.write("rules/note.yaml", f"table: note\nmatch: id\nelement: Note\nfields: {fields}\ngroups: {{head: [Text]}}")
    flows.write("note.json", '{"$ref": "parts/head.json"}')
    flows.write("parts/head.json", '{"required": ["Text"]}')
    flows.define(
        """
        - {id: xml, use: export, with: {rules: rules/note.yaml, key: "${event.id}", format: xml, groups: head}}
        - {id: json, use: export, with: {rules: rules/note.yaml, key: "${event.id}", fields: [Id, Lines]}}
        - {id: send, use: enqueue, with: {producer: out, key: 1, body: "${json}", headers: {run: "${run.id}"}}}
        - {id: tell, use: emit, with: {event: told, params: {id: "${send.id}"}}}
        - {id: check, use: validate, with: {document: "${json}", schema: note.json}}""",
        Producer("out"),
        events=[Event("told", [EventHandler("builtins.id")])],
    )
    for file in [*flows.folder.rglob("*.json"), *flows.folder.glob("rules/*")]:
        file.unlink()
    run = flows.run(id=1)
    assert run.history[0].value.endswith("><Text>hi</Text></Note>")
    assert flows.shop.sent() == [("1", {"Id": 1, "Lines": [{"Sku": "a"}]})]
    assert flows.shop.sql("select status from ferryman.jobs where event = 'told'") == [("done",)]
    assert run.job.error.startswith('step "check" failed (invalid): the body breaks the contract note.json: $: ')
    assert "no row has (id) = 2" in flows.run(id=2).job.error


def test_a_reference_within_a_url_stays_one_piece_of_it(flows, serve, caplog):
    caplog.set_level(logging.INFO)
    server = serve({})
    step = '- {id: get, use: http, with: {url: "${vars.base}/files/${event.name}?token=${vars.token}"}}'
    flows.define(step, flow_vars={"base": server.url, "token": "s3cret"})
    run = flows.run(name="../a b?c")
    assert server.requests[0][1] == "/files/..%2Fa%20b%3Fc?token=s3cret"
    assert run.job.error == 'step "get" failed (404): HTTP 404 Not Found'
    assert "s3cret" not in caplog.text + repr(run)


def test_http_posts_json_with_the_idempotency_key(serve):
    server = serve({"/": (201, b'{"total": 1.10}', {"Content-Type": "application/json; charset=utf-8"})})
    result = http(STEP, server.url + "/?a=1", json={"n": Decimal("9.90")}, query={"b": True})
    assert (type(result), result.code, result.value["json"]) == (Ok, 201, {"total": Decimal("1.10")})
    method, path, headers, body = server.requests[0]
    assert (method, path, headers["Idempotency-Key"], body) == ("POST", "/?a=1&b=true", "key-1", b'{"n":9.90}')


def test_http_keeps_a_flows_headers_from_another_host(serve):
    other = serve({"/c": b"here"})
    first = serve({"/a": (302, b"", {"Location": "/b"}), "/b": (302, b"", {"Location": other.url + "/c"})})
    assert http(STEP, first.url + "/a", headers={"X-Key": "k"}).value["body"] == b"here"
    assert [headers.get("X-Key") for _, _, headers, _ in first.requests + other.requests] == ["k", "k", None]


def test_http_has_limits_and_names_its_faults(serve):
    server = serve({"/big": b"x" * 1001, "/loop": (302, b"", {"Location": "/loop"})})
    assert http(STEP, server.url + "/big", max_bytes=1001).code == 200
    assert http(STEP, server.url + "/big", max_bytes=1000).code == "too-large"
    assert http(STEP, server.url + "/loop").code == "redirects"
    with pytest.raises(Reject, match="must start with http"):
        http(STEP, "archive.zip")
    with pytest.raises(Reject, match="line break"):
        http(STEP, server.url, headers={"A": "b\r\nC: d"})
    server.shutdown()
    assert http(STEP, server.url, timeout="100ms").code == "timeout"
    server.server_close()
    assert http(STEP, server.url).code == "unreachable"


def test_http_unpacks_no_more_than_its_limit(serve):
    packed = {
        "/fine": (gzip.compress(b"x" * 1000), "gzip"),
        "/bomb": (gzip.compress(gzip.compress(bytes(20_000_000))), "gzip, gzip"),
        "/cut": (gzip.compress(b"x" * 1000)[:-9], "gzip"),
        "/other": (b"x", "br"),
    }
    server = serve({path: (200, body, {"Content-Encoding": coding}) for path, (body, coding) in packed.items()})
    assert http(STEP, server.url + "/fine", max_bytes=1000).value["body"] == b"x" * 1000
    assert [http(STEP, server.url + path).code for path in ("/cut", "/other")] == ["encoding", "encoding"]
    tracemalloc.start()
    try:
        assert http(STEP, server.url + "/bomb", max_bytes=100_000).code == "too-large"
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


def test_unzip_finds_the_form_as_people_really_pack_it():
    archive = zipped({"docs/": "", "docs/FORM.XML": "<a/>", "__MACOSX/docs/._FORM.XML": "junk", "scan.pdf": "%PDF"})
    assert unzip(STEP, archive, "*.xml") == unzip(STEP, archive, "form.xml") == Ok(b"<a/>")
    assert [it["name"] for it in unzip(STEP, archive, all=True).value] == ["docs/FORM.XML", "scan.pdf"]
    assert unzip(STEP, archive) == Fail('2 members match "*": docs/FORM.XML, scan.pdf', "ambiguous")
    assert unzip(STEP, archive, "*.json").code == "missing"


def test_unzip_refuses_what_is_too_large_or_broken():
    archive = zipped({"a": bytes(100_000)})
    assert unzip(STEP, archive, max_bytes=99_999).code == "too-large"
    assert unzip(STEP, zipped(dict.fromkeys(map(str, range(10_001)), ""), zipfile.ZIP_STORED), "1").code == "too-large"
    understated = archive.replace((100_000).to_bytes(4, "little"), (10).to_bytes(4, "little"))
    for broken in (b"", archive[:-30], understated, zipped({"a": "a"}, zipfile.ZIP_BZIP2)):
        assert unzip(STEP, broken).code == "invalid"


@pytest.mark.parametrize(
    ("value", "tests", "code"),
    [
        ("building", {}, "building"),
        (None, {}, "null"),
        (False, {}, "false"),
        ("1.0", {"equals": 1}, "true"),
        ("007", {"equals": "7"}, "false"),
        (None, {"equals": ""}, "false"),
        (Decimal("9.5"), {"above": 9, "at_most": "10"}, "true"),
        (9, {"at_least": 9, "below": 9}, "false"),
        ("2030-01-01T01:00:00+02:00", {"below": "2030-01-01"}, "true"),
        (2, {"in": [1, 2]}, "true"),
        ("a.xml", {"like": "*.xml"}, "true"),
        (0, {"empty": True}, "false"),
    ],
)
def test_branch(value, tests, code):
    assert branch(STEP, value, **tests).code == code


def test_branch_does_not_guess_an_order():
    with pytest.raises(Reject, match="not both numbers"):
        branch(STEP, "ten", above=9)
