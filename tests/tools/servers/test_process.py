import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.waiting import wait_until
from tools.servers import Process, ServerError

PARENT = ["sh", "-c", "sleep 600 & echo $!; wait"]


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


def test_environment_is_overlaid_and_output_outlives_the_process(monkeypatch, tmp_path):
    monkeypatch.setenv("KEPT", "kept")
    monkeypatch.setenv("GONE", "gone")
    script = 'echo "$KEPT ${GONE-unset} $NEW $PWD" >&2; exit 3'
    with Process(["sh", "-c", script], tmp_path, {"NEW": "new", "GONE": None}) as process:
        assert process.wait(30) == 3
    assert process.log_text == f"kept unset new {tmp_path}\n"


def test_killing_one_process_spares_its_group_until_the_end():
    with Process(PARENT) as process:
        child = int(wait_until(lambda: process.log_text))
        process.kill(group=False)
        assert process.returncode == -signal.SIGKILL
        assert is_alive(child)
    wait_until(lambda: not is_alive(child))


def test_stopping_the_group_reaches_frozen_children():
    with Process(PARENT) as process:
        child = int(wait_until(lambda: process.log_text))
        process.signal(signal.SIGSTOP, group=True)
        assert process.stop(group=True) == -signal.SIGTERM
        wait_until(lambda: not is_alive(child))


def test_process_that_ignores_the_request_is_killed():
    with Process(["sh", "-c", "trap '' TERM; echo ready; sleep 600"]) as process:
        wait_until(lambda: process.log_text)
        assert process.stop(timeout=0.1) == -signal.SIGKILL


def test_missing_program_is_named(tmp_path):
    with pytest.raises(ServerError, match="cannot run no-such-program"):
        Process(["no-such-program"], log=tmp_path / "log").start()


def test_server_and_its_data_do_not_outlive_a_killed_owner():
    script = (
        "import signal; from ferryman.dev.redis import Redis; "
        "server = Redis().start(); print(server.pid, server.directory, flush=True); signal.pause()"
    )
    with Process([sys.executable, "-c", script]) as owner:
        wait_until(lambda: owner.log_text.endswith("\n"))
        pid, directory = owner.log_text.split()
        assert is_alive(pid)
        owner.kill()
    wait_until(lambda: not is_alive(pid) and not Path(directory).exists())
