from click.testing import CliRunner

from ferryman import Consumer, Producer, Reject, database, enqueue
from ferryman.cli import main

HOSTILE = "\x1b[2J\x9b1m[bold]x[/bold]\r\u202e"


def test_failures_are_grouped_by_cause_and_a_cause_is_a_filter(shop, ferryman):
    def handler(body, message):
        raise Reject(f"no product {body} at t:{message.offset}") if int(body) % 3 else KeyError("code")

    shop.configure(Consumer("prices", topics=["t"], handler=handler))
    shop.feed("prices", *map(str, range(30)))
    shop.drain()
    causes = ferryman.json("messages", "incoming", "--group-by", "error")
    assert [(it["error"], it["messages"]) for it in causes] == [("no product … at t:…", 20), ("KeyError: 'code'", 10)]
    for it in causes:
        assert (
            ferryman.json("discard", "incoming", "--error", it["error"], "--dry-run")[0]["discarded"] == it["messages"]
        )
    assert "no product … at t:…" in ferryman.text("messages", "incoming", "--group-by", "error")
    assert ferryman.json("messages", "incoming", "--group-by", "status") == [
        {"status": "processing_failed", "messages": 30}
    ]


def test_a_table_has_the_newest_and_json_has_all(shop, ferryman):
    shop.configure(Producer("payments"))
    shop.sql("select ferryman.enqueue('payments', n::text, data => '1') from generate_series(1, 60) n")
    listed = ferryman.json("messages", "outgoing")
    assert [it["key"] for it in listed] == [str(n) for n in range(60, 0, -1)]
    assert {"producer": "payments", "status": "new", "attempts": 0, "error": None}.items() <= listed[0].items()
    result = ferryman("messages", "outgoing")
    assert (len(result.stdout.splitlines()), "--limit" in result.stderr) == (51, True)
    assert len(ferryman.json("messages", "outgoing", "--limit", 3, "--since", "1h")) == 3
    assert ferryman.text("messages", "outgoing", "--until", "2001-01-01") == "no messages match\n"
    for stage in ("serialize", "publish"):
        assert ferryman.json("show", "outgoing", listed[5]["id"])[0]["key"] == "55"
        shop.drain(stage)


def test_text_from_a_message_cannot_command_the_terminal(shop, ferryman):
    def handler(body, message):
        message.log(HOSTILE)
        raise Reject(HOSTILE)

    shop.configure(Consumer("prices", topics=["t"], handler=handler, binary=True))
    body = HOSTILE.encode() + b"\xff\0"
    shop.feed(
        "prices", {"key": HOSTILE, "body": body, "type": HOSTILE, "headers": [(HOSTILE, b"\x1b\xff"), ("a", None)]}
    )
    shop.drain()
    (message,) = ferryman.json("messages", "incoming", "--key", HOSTILE)
    for command in (
        ["messages", "incoming"],
        ["messages", "incoming", "--group-by", "error"],
        ["messages", "incoming", "--group-by", "key"],
        ["show", message["id"]],
        ["trace", "prices", HOSTILE],
    ):
        for text in (ferryman(*command).stdout_bytes.decode(), ferryman(*command, "--json").stdout_bytes.decode()):
            assert not set(text) & set("\x1b\x9b\r\u202e\0")
            assert "[bold]x[/bold]" in text
    ferryman("pause", "--reason", HOSTILE)
    ferryman("discard", "incoming", "--key", HOSTILE, "--reason", HOSTILE, "--yes")
    for command in (["status"], ["audit"], ["show", message["id"]], ["trace", "prices", HOSTILE]):
        for text in (ferryman(*command).stdout_bytes.decode(), ferryman(*command, "--json").stdout_bytes.decode()):
            assert not set(text) & set("\x1b\x9b\r\u202e\0")
            assert "[bold]x[/bold]" in text
    assert ferryman("show", message["id"], "--body").stdout_bytes == body
    (shown,) = ferryman.json("show", message["id"])
    assert shown["headers"] == [{"name": HOSTILE, "value": None, "value_base64": "G/8="}, {"name": "a", "value": None}]


def test_what_the_terminal_cannot_encode_is_escaped(shop, ferryman):
    shop.configure(Producer("payments"))
    shop.sql("select ferryman.enqueue('payments', 'café 茶', 'чай')")
    for command in (["messages", "outgoing"], ["show", "1"]):
        result = CliRunner(charset="latin-1").invoke(main, command, catch_exceptions=False)
        assert "café \\u8336" in result.stdout


def test_trace_has_each_attempt_and_the_offset(shop, ferryman):
    shop.configure(Producer("payments"))
    with database.atomic():
        enqueue("payments", key="42", data={})
        enqueue("payments", key="43", data={})
    refusals = ["leader moved", "too large"]
    shop.broker.refuse = lambda envelope: refusals.pop() if refusals and envelope.key == b"42" else None
    shop.drain_until(lambda: len(shop.broker.sent) == 2)
    assert [(it["event"], it["detail"]) for it in ferryman.json("trace", "payments", "42")] == [
        ("registered", None),
        ("ready", "2 bytes"),
        ("send_failed", "attempt 1; too large"),
        ("send_failed", "attempt 2; leader moved"),
        ("sent", "shop.payments, partition 0, offset 1"),
    ]
    assert "has no message" in ferryman.text("trace", "payments", "44")


def test_trace_shows_a_request_with_its_reply_on_both_sides(shop, ferryman):
    shop.configure(
        Producer("questions"),
        Consumer("desk", topics=["shop.questions"], handler=lambda body, message: message.reply("1")),
        Consumer("answers", topics=["back"], handler=lambda body, message: None),
    )
    with database.atomic():
        enqueue("questions", key="q", body="0", reply_to="back")
    for consumer in ("desk", "answers"):
        shop.drain()
        sent = shop.broker.sent[-1]
        properties = {"message_id": sent.id, "reply_to": sent.reply_to, "correlation_id": sent.correlation_id}
        shop.feed(consumer, {"key": sent.key, **properties})
    shop.drain()

    def ends(name):
        events = ferryman.json("trace", name, "q")
        return [(it["endpoint"], it["event"]) for it in events if it["event"] in ("sent", "processed")]

    assert ends("questions") == ends("answers") == [("questions", "sent"), ("answers", "processed")]
    assert ends("desk") == [("desk", "processed"), ("main.replies", "sent")]
