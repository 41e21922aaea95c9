import json
import sys
from dataclasses import replace

import pytest

from ferryman import Event, EventHandler, FerrymanError, OnChange, Producer, Settings
from ferryman.flows.findings import file_findings, findings
from ferryman.flows.folder import read_folder
from ferryman.transports.memory import Memory

GIVE = "use: tests.flows.functions.give"


def check(folder, text):
    (folder / "f.yaml").write_bytes(text.encode())
    settings = Settings(
        "shop", brokers={"main": Memory()}, producers=[Producer("out")], flows=folder, flow_vars={"a": {"token": "x"}}
    )
    return [str(it).removeprefix(f"{folder}/") for it in file_findings(settings)]


@pytest.mark.parametrize(
    ("step", "said"),
    [
        ("use: htpp", 'there is no step "htpp" in the library; did you mean "http"?'),
        ("use: tests.flows.functions.giv", 'has no "giv"; did you mean "give"?'),
        (f"{GIVE}, next: {{fail: frist}}", 'there is no step "frist"; did you mean "first"?'),
        (f"{GIVE}, retry: {{exhausted: gone}}", 'there is no step "gone"'),
        (f"{GIVE}, retry: {{delay: soon}}", '"soon" is not a duration'),
        (f"{GIVE}, next: {{error: end}}", '"error" is no result'),
        (f"{GIVE}, nxt: {{ok: end}}", 'unknown option "nxt"; did you mean "next"?'),
        (f"{GIVE}, with: {{valeu: 1}}", 'takes no "valeu"; did you mean "value"?'),
        (f"{GIVE}, with: {{value: ['${{frist.x}}']}}", 'no result is named "frist"; did you mean "first"?'),
        (f"{GIVE}, with: {{value: '${{last}}'}}", '"last" never runs before this step'),
        (f"{GIVE}, with: {{value: '${{vars.a.tokn}}'}}", 'vars.a has no "tokn"; did you mean "token"?'),
        (f"{GIVE}, with: {{value: '${{1 + 1}}'}}", "is not a reference"),
        (f"{GIVE}, with: {{value: '${{first'}}", "is not a reference"),
        (f"{GIVE}, as: event", "already means something"),
        ("use: unzip", 'unzip needs "archive"'),
        ("use: sql, with: {query: 'select ${event.id}'}", "give the value under params:"),
        ("use: sql, with: {query: 'select %(id)s', params: {ids: 1}}", 'params: has no "id"'),
        ("use: sql, with: {query: 'select 5 % %(n)s', params: {n: 1}}", "bare %"),
        ("use: sql, with: {query: 'select 1; COMMIT;'}", "must not end"),
        ("use: sql, with: {query: 'select 1; /* now */ end'}", "must not end"),
        ("use: sql, with: {query: 'commit and chain'}", "must not end"),
        ("""use: sql, with: {query: "select '%%%(t)s%%'", params: {t: a}}""", "%(t)s stands within quotes"),
        ("""use: sql, with: {query: "select interval '%s days'", params: [1]}""", "%s stands within quotes"),
        ("use: sql, with: {query: 'select 1 -- %(t)s', params: '${event}'}", "within quotes or a comment"),
        ("use: sql, with: {query: 'do $$ begin perform %(t)s; end $$', params: {t: a}}", "within quotes"),
        ("use: branch, with: {value: 1, empty: no}", "empty: must be true or false, not text"),
        ("use: http, with: {url: u, max_bytes: 10MB}", "max_bytes: must be a whole number"),
        ("use: http, with: {url: u, headers: [a]}", "headers: must be a mapping"),
        ("use: enqueue, with: {producer: ou}", 'no producer "ou"; did you mean "out"?'),
        ("use: emit, with: {event: goo}", 'there is no event "goo"; did you mean "go"?'),
        ("use: wait, with: {for: 1m, event: go}", "exactly one of"),
        ("use: wait, with: {until: noon}", "is not a time"),
        ("use: branch, with: {value: 1, equal: 1}", 'did you mean "equals"?'),
        ("use: xslt, with: {document: a, stylesheet: gone.xsl}", "gone.xsl cannot be read"),
        ("use: validate, with: {document: a, schema: '${event.kind}.xsd'}", "with no reference"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_line(tmp_path, step, said):
    steps = f"- {{id: first, {GIVE}}}\n- {{id: second, {step}}}\n- {{id: last, {GIVE}}}"
    (finding,) = check(tmp_path, f"name: f\ntrigger: go\nsteps:\n{steps}")
    assert finding.startswith("f.yaml:5: ")
    assert said in finding


@pytest.mark.parametrize(
    "query",
    [
        "select 'it''s', %(t)s, e'\\'', %(t)s, '%%s' || %(t)s /* it's */, %(t)s /* b */",
        "do $x$ begin perform 1; end $x$; select '; commit', %(t)s -- it's",
        "savepoint a; rollback to a; select case when true then %(t)s end",
    ],
)
def test_quotes_and_comments_in_a_query_raise_no_false_alarm(tmp_path, query):
    step = {"id": "q", "use": "sql", "with": {"query": query, "params": {"t": "a"}}}
    assert check(tmp_path, json.dumps({"name": "f", "trigger": "go", "steps": [step]})) == []


def test_unreachable_steps_and_repeated_names_are_found(tmp_path):
    text = f"name: f\ntrigger: go\nsteps:\n- {{id: a, {GIVE}, next: {{ok: end}}}}\n- {{id: b, {GIVE}, next: {{ok: b}}}}"
    (tmp_path / "e.YML").write_text(f"name: f\ntrigger: go\nsteps:\n- {{id: a, {GIVE}}}\n- {{id: a, {GIVE}}}")
    assert check(tmp_path, text) == [
        'e.YML:5: step "a": another step has this id; rename one',
        'f.yaml:5: step "b": it can never be reached; route to it, or remove it',
        f'f.yaml:1: {tmp_path}/e.YML is named "f" too; rename one',
    ]


def test_a_file_with_a_bom_and_crlf_is_sound(tmp_path):
    assert check(tmp_path, f"\ufeffname: f\r\ntrigger: [go, on]\r\nsteps:\r\n- id: a\r\n  {GIVE}\r\n") == []


def test_migrate_refuses_a_faulty_flow_and_check_sees_one_that_has_changed(flows):
    flows.define("- {id: a, use: HERE.give}")
    assert findings(flows.shop.settings) == []
    with pytest.raises(FerrymanError, match=r"f\.yaml:5: "):
        flows.define("- {id: a, use: nothing}")
    assert flows.run().job.status == "done"
    flows.write("f.yaml", f"name: f\ntrigger: go\nsteps: [{{id: b, {GIVE}}}]")
    assert [str(it) for it in findings(flows.shop.settings)] == [
        'flow "f": the database has another version of it, or none; run `ferryman migrate`'
    ]


def test_check_covers_events(flows):
    sound = [EventHandler("builtins.id")]
    flows.shop.configure(events=[Event("noted", sound, on=OnChange("note"))])
    flows.shop.sql("alter table note disable trigger all")
    assert ["missing, disabled or stale" in it.cause for it in findings(flows.shop.settings)] == [True]
    events = [
        Event("a", [EventHandler("os.getcwdd"), EventHandler("os.getcwd")]),
        Event("b"),
        Event("c", sound, cron="61 * * * *"),
        Event("d", sound, on=OnChange("note", where="txt = 1")),
    ]
    said = [str(it) for it in findings(replace(flows.shop.settings, events=events))]
    parts = ["cannot import", "of one argument", "starts nothing", "not a cron line", 'column "txt" does not exist']
    assert [part in line for part, line in zip(parts, said, strict=True)] == [True] * 5


def test_a_missing_extra_is_named_and_does_not_make_the_flow_unsound(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "httpx", None)
    monkeypatch.delitem(sys.modules, "ferryman.flows.steps.http", raising=False)
    (said,) = check(tmp_path, "name: f\ntrigger: go\nsteps: [{id: a, use: http, with: {url: '${event.url}'}}]")
    assert 'needs the "http" extra' in said
    assert len(read_folder(Settings("shop", brokers={"main": Memory()}, flows=tmp_path))[0]) == 1
