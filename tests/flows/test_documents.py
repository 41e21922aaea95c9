"""Text, charsets, and the steps that read and write documents."""

import socket
import threading
import zipfile
from contextlib import suppress
from decimal import Decimal

import pytest

from ferryman import Consumer, Event, Fail, OnMessage, Producer, accept
from ferryman.flows.steps.archive import unzip
from ferryman.flows.steps.http import http
from ferryman.flows.steps.xpath import extract
from tests.flows.functions import calls, zipped
from tests.flows.test_steps import STEP

SHEET = """<xsl:transform version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
    <xsl:output method="text" encoding="%s"/><xsl:template match="/"><xsl:value-of select="."/></xsl:template>
    </xsl:transform>"""
RULES = "table: note\nmatch: id\nelement: Note\nfields: {Id: id, Text: text}"


def test_a_stylesheets_text_is_text_in_sql_and_json_and_stays_bytes_where_bytes_are_wanted(flows):
    flows.shop.sql("create table kept (said text, raw bytea, short varchar(9), doc jsonb, zip bytea)")
    flows.write("s.xsl", SHEET % "windows-1251")
    flows.define(
        """
        - {id: said, use: xslt, with: {document: "${event.xml}", stylesheet: s.xsl}}
        - id: keep
          use: sql
          with:
            query: "select ';'; insert into kept values (%(a)s, %(b)s, %(a)s::text, %(j)s)"
            params: {a: "${said}", b: "${said}", j: {it: "${said}"}}
        - {id: send, use: enqueue, with: {producer: out, key: "${said}", data: ["${said}", "${said.base64}"]}}
        - {id: own, use: HERE.scripted, with: {got: "${said}"}}""",
        Producer("out"),
    )
    run = flows.run(xml="<a>Да\\</a>")
    raw = "Да\\".encode("cp1251")
    assert (run.job.error, run.history[0].value) == (None, "Да\\")
    assert flows.shop.sql("select said, encode(raw, 'hex'), short, doc from kept") == [
        ("Да\\", raw.hex(), "Да\\", {"it": "Да\\"})
    ]
    assert flows.shop.sent() == [("Да\\", ["Да\\", "xOBc"])]
    assert (type(calls[-1][1]["got"]), calls[-1][1]["got"]) == (bytes, raw)


def test_a_request_is_extracted_applied_and_answered(flows):
    flows.write("rules/note.yaml", RULES)
    flows.define(
        """
        - {id: head, use: extract, with: {document: "${event.body}", values: {id: /Note/Id}}}
        - {id: load, use: apply, with: {rules: rules/note.yaml, document: "${event.body}"}}
        - {id: more, use: apply, with: {rules: rules/note.yaml, document: {Id: 8, Text: "${head.id}"}}}
        - {id: all, use: set, with: {id: "${head.id}", written: "${load}"}}
        - {id: answer, use: reply, with: {data: "${all}"}}""",
        Consumer("in", topics=["in"], handler=accept),
        Producer("notes", rules=flows.folder / "rules/note.yaml"),
        events=[Event("go", on=OnMessage("in"))],
    )
    body = "<Note><Id>7</Id><Text>Да</Text></Note>".encode("cp1251")
    asked = {"content_type": "text/xml; charset=Windows-1251", "reply_to": "back", "correlation_id": "c1"}
    flows.shop.feed("in", {"body": body, **asked})
    flows.shop.drain()
    assert flows.shop.sql("select * from note order by id") == [(7, "Да"), (8, "7")]
    assert flows.shop.sent() == [(None, {"id": "7", "written": {"inserted": 1, "updated": 0, "deleted": 0}})]
    assert [(it.topic, it.correlation_id) for it in flows.shop.broker.sent] == [("back", "c1")]


def test_consumers_with_rules_read_a_body_in_its_charset(flows):
    flows.write("rules/note.yaml", RULES)
    flows.shop.configure(Consumer("in", topics=["in"], rules=flows.folder / "rules/note.yaml"))
    bodies = {"latin1": "latin1", '"UTF-16"': "utf-16", "utf-8": "utf-8", "klingon": "utf-8", "shift_jis": "latin1"}
    for number, (named, real) in enumerate(bodies.items()):
        body = f'{{"Id": {number}, "Text": "é"}}'.encode(real)
        flows.shop.feed("in", {"body": body, "content_type": f"application/json; charset={named}"})
    flows.shop.drain()
    assert flows.shop.sql("select * from note order by id") == [(0, "é"), (1, "é"), (2, "é")]
    errors = [it for (it,) in flows.shop.sql("select error from ferryman.incoming where error is not null order by id")]
    assert errors[0] == 'there is no charset "klingon"' and errors[1].startswith("the body is not shift_jis text")


def test_extract_reads_what_is_asked_and_guesses_nothing():
    xml = '<I xmlns="urn:i" xmlns:c="urn:c"><c:ID> 7 </c:ID><L n="a">0.1</L><L n="b">0.2</L></I>'

    def read(**values):
        return extract(STEP, xml, values, {"i": "urn:i"}, {"n": "b"})

    lines = {"path": "i:L", "all": True, "values": {"n": "@n"}}
    found = read(id="c:ID", sum="sum(i:L)", b="i:L[@n = $n]", lines=lines, note={"path": "c:N", "optional": True})
    assert found.value == {
        "id": "7",
        "sum": Decimal("0.3"),
        "b": "0.2",
        "lines": [{"n": "a"}, {"n": "b"}],
        "note": None,
    }
    assert [read(it=path).code for path in ("i:L", "c:N", "number(c:N)")] == ["ambiguous", "missing", "missing"]
    assert "a prefix under namespaces:" in read(it={"path": "/I/L", "all": True}).value


def test_http_follows_no_redirect_that_would_drop_the_request(serve):
    moves = {f"/{status}": (status, b"", {"Location": "/new"}) for status in (301, 302, 303, 307)}
    server = serve(moves | {"/new": b"fine"})
    results = [http(STEP, server.url + path, body="order") for path in moves]
    assert [(isinstance(it, Fail), it.code) for it in results] == [(True, 301), (True, 302), (False, 200), (False, 200)]
    assert [(method, body) for method, path, _, body in server.requests if path == "/new"] == [
        ("GET", b""),
        ("POST", b"order"),
    ]


@pytest.mark.parametrize(("scheme", "start"), [("http", b"HTTP/1.1 200 OK\r\nX: "), ("https", b"\x16\x03\x03\x30\x00")])
def test_http_times_out_on_headers_or_a_handshake_that_never_end(scheme, start):
    over = threading.Event()

    def drip():
        with listener.accept()[0] as connection, suppress(OSError):
            connection.sendall(start)
            while not over.wait(0.02):
                connection.sendall(b"x")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=drip, daemon=True).start()
        try:
            assert http(STEP, f"{scheme}://127.0.0.1:{listener.getsockname()[1]}", timeout="300ms").code == "timeout"
        finally:
            over.set()


def test_http_sends_forms_and_keeps_to_charsets(serve):
    server = serve({"/": (200, '{"a": "é"}'.encode("latin1"), {"Content-Type": "application/json; charset=latin1"})})
    assert http(STEP, server.url, form={"a": [1, "é &"], "b": None, "c": True}).value["json"] == {"a": "é"}
    http(STEP, server.url, body="é", headers={"content-type": "text/plain; charset=ISO-8859-1"})
    assert [body for *_, body in server.requests] == [b"a=1&a=%C3%A9+%26&c=true", b"\xe9"]
    assert server.requests[0][2]["Content-Type"] == "application/x-www-form-urlencoded"


def test_only_the_named_codes_are_retried_and_no_sooner_than_the_server_asks(flows, serve):
    server = serve({"/busy": (503, b"", {"Retry-After": "600"}), "/bad": (400, b"", {})})
    flows.define('- {id: get, use: http, with: {url: "${event.url}"}, retry: {codes: [5xx, timeout], ceiling: 5s}}')
    assert [flows.run(url=server.url + path).job.status for path in ("/bad", "/busy")] == ["failed", "waiting"]
    assert flows.shop.sql("select due_at > now() + '9 min' from ferryman.job where status = 'waiting'") == [(True,)]


def test_unzip_reads_names_in_a_windows_code_page():
    archive = zipped({"????.xml": "<a/>"}, zipfile.ZIP_STORED).replace(b"????", "Счет".encode("cp866"))
    assert "give their encoding:" in unzip(STEP, archive, "счет.xml").value
    assert unzip(STEP, archive, "счет.xml", encoding="cp866").value == b"<a/>"
