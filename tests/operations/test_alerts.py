import json
import threading
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, HTTPServer
from socketserver import StreamRequestHandler, TCPServer

import pytest
from ferryman.actors.dispatchers import pools_wanted

from ferryman import Consumer, Limits, Producer, Reject
from ferryman.config.validation import faults
from ferryman.errors import Outage
from ferryman.jobs.schedules import Timetable
from ferryman.operations import alerts, triage
from ferryman.operations.messages import MessageFilter
from tests.docs.pages import block


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        alert = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path not in self.server.down:
            self.server.heard.append((self.path, alert["type"], alert["message"]))
        self.send_response(503 if self.path in self.server.down else 200)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def hook():
    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        server.heard, server.down, server.url = [], set(), f"json://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


def refuse(body, message):
    raise Reject("no")


@pytest.fixture
def watch(shop, hook):
    """Sets the limits, and gives a function that runs a round and returns what was heard in it."""

    def round_():
        hook.heard.clear()
        alerts.send_due(shop.settings)
        return list(hook.heard)

    def configure(limits, addresses=("/a",)):
        urls = [hook.url + it if it.startswith("/") else it for it in addresses]
        inbox = Consumer("inbox", topics=["in"], handler=refuse, limits=limits)
        shop.configure(Producer("notes", limits=Limits()), inbox, alerts=urls)
        shop.sql("insert into ferryman.stage values ('publish') on conflict do nothing")
        shop.sql("update ferryman.stage set dispatched_at = now() + interval '1 hour'")
        return round_

    return configure


def test_failures_alert_once_and_recover_once(shop, watch):
    round_ = watch(Limits(failures=1))
    for heard in ([], [("/a", "failure", 'consumer "inbox": 2 messages have failed (the limit is 1)')], []):
        shop.feed("inbox", "{}")
        shop.drain("deserialize")
        assert round_() == heard
    triage.discard(MessageFilter("incoming"), by="test")
    assert round_() == [("/a", "success", 'consumer "inbox": 0 messages have failed (the limit is 1)')]
    assert round_() == []


def test_the_oldest_message_and_silence(shop, watch):
    round_ = watch(Limits(oldest=60, silence=600))
    shop.feed("inbox", {"message_id": "repeated"}, {"message_id": "repeated"})
    assert round_() == []
    shop.sql("update ferryman.to_deserialize set registered_at = now() - interval '5 min'")
    shop.sql("update ferryman.endpoint set declared_at = now() - interval '3 hours'")
    assert [text for _, _, text in round_()] == [
        'consumer "inbox": its oldest message has waited 5 min (the limit is 60 s)',
        'consumer "inbox": no message has passed for 3 h (the limit is 10 min)',
    ]
    shop.drain("deserialize")
    assert [tone for _, tone, _ in round_()] == ["success", "success"]


def test_a_lag_that_cannot_be_measured_has_not_recovered(shop, watch):
    def down(subscription):
        raise Outage("down")

    round_ = watch(Limits(lag=10))
    for lag, tones in ((lambda _: 11, ["failure"]), (down, []), (lambda _: 10, ["success"])):
        shop.broker.lag = lag
        assert [tone for _, tone, _ in round_()] == tones


def test_an_address_that_is_down_or_bad_costs_the_others_nothing(shop, watch, hook, caplog):
    round_ = watch(Limits(lag=0), ["nothing://hunter2@x", "/hunter2", "/b"])
    shop.broker.lag, hook.down = lambda _: 1, {"/hunter2"}
    assert [path for path, _, _ in round_()] == ["/b"]
    shop.sql("update ferryman.alert set crossed_at = now() - interval '1 hour'")
    assert [it.cause for it in alerts.delivery_findings(shop.settings)] == [
        "alert address 2 (json) has not taken an alert"
    ]
    hook.down = set()
    assert [path for path, _, _ in round_()] == ["/hunter2"]
    shop.broker.lag, hook.down = lambda _: 0, {"/b"}
    assert [it[:2] for it in round_()] == [("/hunter2", "success")]
    hook.down = set()
    assert [it[:2] for it in round_()] == [("/b", "success")]
    assert shop.sql("select * from ferryman.alert") == []
    assert "alert address 1 is not one" in caplog.text and "hunter2" not in caplog.text


def test_the_clock_starts_a_round_and_the_console_stands_in_only_when_none_has_run(shop, watch, hook):
    watch(Limits(lag=0))
    shop.broker.lag = lambda _: 1
    pools_wanted(shop.settings, Timetable())
    shop.drain("jobs")
    assert len(hook.heard) == 1
    shop.sql("update ferryman.stage set dispatched_at = now() - interval '1 hour'")
    alerts.send_due(shop.settings, unless_within=60)
    assert len(hook.heard) == 1
    shop.sql("update ferryman.alert_round set ends_at = now() - interval '2 min'")
    alerts.send_due(shop.settings, unless_within=60)
    assert hook.heard[1][2].startswith("the deployment: ")


class Mail(StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                self.server.letters.append(b"".join(iter(self.rfile.readline, b".\r\n")))
            self.wfile.write(b"250 ok\r\n")


def test_an_alert_goes_by_mail(shop, watch):
    with TCPServer(("127.0.0.1", 0), Mail) as server:
        server.letters, server.timeout = [], 30
        address = f"mailto://127.0.0.1:{server.server_address[1]}?from=shop@example.org&to=operators@example.org"
        round_ = watch(Limits(lag=0), [address])
        shop.broker.lag = lambda _: 1
        threading.Thread(target=server.handle_request, daemon=True).start()
        round_()
    (letter,) = server.letters
    assert message_from_bytes(letter, policy=policy.default)["Subject"] == 'shop: consumer "inbox" needs attention'


def test_the_manuals_addresses_are_ones_that_apprise_knows():
    settings = block("docs/monitoring.md", "Alerts").run()["FERRYMAN"]
    assert len(settings.alerts) == 4
    assert faults(settings) == alerts.address_findings(settings) == []
