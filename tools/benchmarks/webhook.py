"""Sending signed webhooks, against a bare httpx client. The receiver keeps the time."""

from ferryman.dev.ports import free_port
from tools.servers import Process

from .bench import Bench, has_printed, wait_for
from .case import Case, Sample, Target
from .contenders import bare_http
from .contenders.deployment import Deployment, enqueue_many_sql

MESSAGES = 8000
CONCURRENCY = 8
_DONE = "all arrived in "


def _receiver(bench: Bench) -> tuple[Process, str]:
    port = free_port()
    receiver = bench.program(bare_http.__name__, "receive", port, bench.size(MESSAGES))
    wait_for(lambda: has_printed(receiver, "listening"), "the receiver")
    return receiver, f"http://127.0.0.1:{port}/orders"


def _rate(bench: Bench, receiver: Process) -> Sample:
    wait_for(lambda: has_printed(receiver, _DONE), "the requests", every=0.2)
    seconds = float(receiver.log_text.partition(_DONE)[2].split()[0])
    return Sample(bench.size(MESSAGES) / seconds)


def _ferryman(bench: Bench) -> Sample:
    (receiver, url), site = _receiver(bench), bench.site()
    webhook = f"Webhook({url!r}, 'whsec_YmVuY2htYXJr', concurrency={CONCURRENCY})"
    site.settings(f"FERRYMAN = Settings(NAME, brokers={{'hook': {webhook}}}, producers=[Producer('orders')])")
    site.ferryman("migrate")
    # One process, because `concurrency` counts for each.
    deployment = Deployment(bench, site, enqueue_many_sql(), processes=1, clock=False)
    deployment.write(range(1, bench.size(MESSAGES) + 1))
    deployment.start_clock()
    return _rate(bench, receiver)


def _bare(bench: Bench) -> Sample:
    receiver, url = _receiver(bench)
    bench.program(bare_http.__name__, "post", url, bench.size(MESSAGES), CONCURRENCY)
    return _rate(bench, receiver)


CASES = [
    Case(
        "webhook",
        f"Webhook: send {MESSAGES:,} ready bodies, {CONCURRENCY} at a time",
        "messages/s",
        {"ferryman": _ferryman, "bare": _bare},
        [Target("ferryman", at_least=0.7, of="bare")],
        note="The bare httpx client has no database, and neither signs nor sends CloudEvents headers.",
    )
]
