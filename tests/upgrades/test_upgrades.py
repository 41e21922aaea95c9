import sys
from hashlib import sha256
from importlib.metadata import version
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

import ferryman
from ferryman.cli import main
from ferryman.config.loading import load_settings
from ferryman.operations.jobs import STATUSES, JobFilter, job_ids, requeue_jobs
from ferryman.operations.messages import MessageFilter
from ferryman.operations.triage import requeue
from ferryman.store.upkeep import schema
from ferryman.testing import Pipeline
from tests.dispatching import workers_wanted
from tests.upgrades import deployment
from tests.waiting import wait_until

pytestmark = pytest.mark.empty_database

FINISHED = {
    "outgoing": {"sent", "duplicate", "cancelled", "discarded"},
    "incoming": {"processed", "duplicate", "discarded"},
}
UNFINISHED = {
    "outgoing": {"new", "ready", "processing_failed", "send_failed"},
    "incoming": {"new", "waiting", "processing_failed"},
}
RELEASED_MIGRATIONS = {
    1: "5dc228a8cf3c1c7e85cc673bc2ec28180776251e6f8770bf7eaddb52571bd151",
    2: "3d6f5b783e47e18b31f025f9da3d0544b1f6289c378c695c170b8fef1aa28170",
    3: "92e59b51ec94edac5e12902e9f411c859e70199b2d1424e7dd9cfa91f4de5080",
    4: "a8696031c466f651d096d3aeb29012dda5126bfbd1ed7e2adfb6d043a3a47aad",
    5: "d67facf408c392b28a7b438a1e90567cb9762ac5d845a00345a9226a815e33f4",
    6: "531e1c91b95361ff9e2f72f211b424739969c8e7190aa88ae4b47e30ec033217",
    7: "952613738746c3be33d598f01ba137dfb8881d9bf87c83ae8db2454681072c7a",
    8: "a6020b09517e2e9ed1c34e9f63118606bc547c0f3b5a4aed2233cdab01213278",
    9: "5aedc27108a5a96157ca1e168c99d889d12ecdb6cecf969da24eb1b7996b4e3c",
    10: "310eebdf9bf494b6823a8e2a2a88303e635075a86f9109d9ecf42d328a2fd706",
    11: "d3617b35637c8bbf4a6b3ce981788b21c5091a344b70bb0faada269e3a339b80",
    12: "ca6358fccc25e0c7bdf9f01961f2be7b975d6b8e2ab78226a9c61f7cdb15f424",
    13: "4d57af9e475c8aa6ee5673712095641c903159edb66d17669c1a6c563b21f707",
    14: "f91cf3331993dae2d7f58f65ece40baa32222ddaf2ec9fd56bdb88715342921c",
    15: "b1ec0e5bc381678c3a3349fb48072e2e99095820c45c7bb9ae3cba90cfce8d43",
    16: "93696f893d5170c591fc89545b21229e4ee4d542f0c2db287d5a28141cb80ce2",
    17: "d8be9c31e5c591373a6f7f67f67b751dd42f4f2267eafaa79135432f0cfbe878",
    18: "0620f4931399a69822b2c3d03e33102b6fdcfbf2b4d549830ec138d3c936438d",
}


def test_released_migrations_never_change():
    texts = {version: schema.MIGRATIONS[version].read_text("utf-8") for version in RELEASED_MIGRATIONS}
    assert {version: sha256(text.encode()).hexdigest() for version, text in texts.items()} == RELEASED_MIGRATIONS


def test_this_release_is_recorded():
    assert (deployment.RELEASES / f"{version('ferryman')}.sql").exists()


@pytest.mark.parametrize("dump", sorted(deployment.RELEASES.glob("*.sql")), ids=lambda path: path.stem)
def test_a_releases_registers_are_opened_and_their_work_is_finished(shop, dump):
    def job_statuses(kind):
        return {status for (status,) in shop.sql("select status from ferryman.jobs where kind = %s", kind)}

    shop.sql(dump.read_text(), on=shop.connect(autocommit=True))
    deployment.configure(shop)
    for direction in FINISHED:
        assert set(shop.statuses(direction)) == FINISHED[direction] | UNFINISHED[direction]
    assert job_statuses("event") == job_statuses("flow") == set(STATUSES)

    shop.sql("insert into mended values (1); insert into item values (3)")
    for direction in FINISHED:
        workers_wanted(shop.settings, direction)
        requeue(MessageFilter(direction), by="operator")
    requeue_jobs(job_ids(JobFilter(statuses=["failed"])), "operator")
    shop.drain_until(lambda: all(set(shop.statuses(it)) == FINISHED[it] for it in FINISHED))
    pipeline = Pipeline(shop.settings, shop.url)
    pipeline.advance("3650d")

    assert job_statuses("event") == job_statuses("flow") == {"done", "discarded"}
    assert sorted(key for key, _ in shop.sent()) == ["2", "3", "failed", "failed", "ready", "refused"]
    once = [f"{kind} {name}" for kind in ("job", "run") for name in ("done", "failed", "queued", "running", "waiting")]
    once += [f"message {name}" for name in ("done", "failed", "new", "waiting")]
    assert sorted(what for (what,) in shop.sql("select what from effect")) == sorted(once)
    assert pipeline.feed("inbox", "{}", key="done", message_id="done").status == "duplicate"


def test_processes_stop_at_a_version_that_they_do_not_know(site):
    site.settings("FERRYMAN = Settings(NAME, interval=0.1, producers=[Producer('notes')])")
    site.ferryman("migrate")
    running, _ = site.worker(), site.clock()
    wait_until(lambda: site.sql("select 1 from ferryman.stage where dispatched_at is not null"))
    site.sql("insert into ferryman.migration (version) values (9999)")
    starting = site.worker()
    for worker in (running, starting):
        worker.wait(60)
        assert "version 9999" in worker.log_text
        assert "Traceback" not in worker.log_text
    assert starting.returncode != 0


@pytest.mark.parametrize(
    "command",
    ["migrate", "status", "check", "messages outgoing", "requeue outgoing --yes", "pause publish", "uninstall"],
)
def test_commands_refuse_a_version_that_they_do_not_know(shop, monkeypatch, command):
    shop.configure(ferryman.Producer("notes"))
    shop.sql("insert into ferryman.migration (version) values (9999)")
    monkeypatch.setitem(sys.modules, "later_settings", SimpleNamespace(FERRYMAN=shop.settings))
    monkeypatch.setenv("FERRYMAN_SETTINGS", "later_settings")
    monkeypatch.delenv("REDIS_URL", raising=False)
    load_settings.cache_clear()
    try:
        result = CliRunner().invoke(main, command.split())
    finally:
        load_settings.cache_clear()
    assert result.exit_code != 0
    assert "upgrade Ferryman" in result.output
