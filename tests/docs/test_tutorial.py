"""The tutorial word for word, and the processes that `init` writes, from copies installed outside the checkout."""

import os
import shutil
import signal
import socket
import sys
import sysconfig
import urllib.request
import venv
from contextlib import closing
from pathlib import Path

import psycopg2
import pytest
from confluent_kafka import Consumer, TopicPartition

from ferryman.dev.process import run
from tests.docs.pages import ROOT, blocks
from tests.waiting import wait_until
from tools.servers import Process

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]


@pytest.fixture
def source(tmp_path):
    """A copy, so that building leaves nothing in the checkout."""
    folder = tmp_path / "source"
    for name in ("ferryman", "actors"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    return folder


def install(folder, requirement, editable=False):
    """The environment of a new venv that has Ferryman, and borrows its dependencies from this one."""
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    python = folder / "bin" / "python"
    options = [*OFFLINE, "--ignore-installed", *(["--editable"] if editable else [])]
    run([python, *PIP[1:], "install", *options, requirement], cwd=folder)
    if editable:  # or each program would compile the source anew, where Python may not cache bytecode
        run([python, "-m", "compileall", "-q", requirement])
    actors = Path(run([python, "-c", "import ferryman.actors as a; print(a.__file__)"], cwd=folder))
    assert actors.is_relative_to(requirement if editable else folder)
    if not editable:
        assert {path.name for path in packages.iterdir() if "." not in path.name} == {"ferryman"}
    return {"PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}", "PYTHONPATH": None}


def test_the_tutorial_works_word_for_word_from_a_wheel(tmp_path, source):
    run([*PIP, "wheel", *OFFLINE, "--wheel-dir", tmp_path, source])
    env = install(tmp_path / "venv", *tmp_path.glob("*.whl"))
    installing, making, *steps = blocks("docs/tutorial.md")
    assert installing.text.startswith("pip install")
    folder = Path(run(["sh", "-ec", f"{making.text}pwd"], cwd=tmp_path, env=env).splitlines()[-1])
    terminal = last = ""

    def type_in(text):
        return run(["sh", "-ec", terminal + text], cwd=folder, env=env)

    (starting,) = [step for step in steps if step.text.startswith("ferryman dev")]
    dev = Process(["sh", "-c", f"exec {starting.text}"], cwd=folder, env=env, log=tmp_path / "dev.log")
    try:
        for step in steps:
            if step.title:
                step.write(folder)
            elif step is starting:
                dev.start()
                wait_until(lambda: "ready;" in dev.log_text or not dev.running, timeout=120)
            elif step.text.startswith(". "):
                terminal += step.text
            elif step.language == "sh":
                output, last = type_in(step.text), step.text
            elif step.text.strip() not in output:
                wait_until(lambda step=step, last=last: step.text.strip() in type_in(last), timeout=60, interval=0.3)
        console = dev.log_text.partition("console: ")[2].split()[0]
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(console, timeout=30) as page:
            assert b"shop" in page.read()
        ports = [
            int(line.rpartition(":")[2].partition("/")[0]) for line in (folder / "dev.env").read_text().splitlines()
        ]

        dev.signal(signal.SIGINT, group=True)
        assert dev.wait(30) == 0
        assert not (folder / "dev.env").exists()
        for port in ports:
            with pytest.raises(ConnectionRefusedError):
                socket.create_connection(("127.0.0.1", port))
    finally:
        dev.close()
        print(dev.log_text)


@pytest.mark.parametrize("how", ["plain", "editable"])
def test_in_a_checkout_dev_runs_and_the_actors_are_one_module(tmp_path, source, database_url, how):
    """A plain install builds a wheel and installs that, so it stands for both."""
    for name in ("models", "handlers"):
        shutil.copytree(ROOT / name, source / name)
    for name in ("settings.py", "scheduler.py", "Procfile"):
        shutil.copy(ROOT / name, source)
    env = install(tmp_path / "venv", source, editable=how == "editable")
    same = """if True:
        import {}, actors.host, ferryman.actors, dramatiq
        from actors.host import lifecycle
        from ferryman.actors.host import lifecycle as same_lifecycle
        assert actors is ferryman.actors and lifecycle is same_lifecycle and dramatiq.get_broker() is actors.broker"""
    # A script such as `ferryman` imports the installed library, and only then looks in the working directory.
    as_a_script = "sys; sys.path.pop(0); import ferryman; sys.path[:0] = ['.']; import actors"
    for first in ("actors", "ferryman.actors", as_a_script):
        run(["sh", "-c", 'python -c "$0"', same.format(first)], cwd=source, env=env)

    command = ["sh", "-c", f"exec ferryman dev --database-url {database_url}"]
    with Process(command, cwd=source, env=env, log=tmp_path / "dev.log") as dev:
        wait_until(lambda: "ready;" in dev.log_text or not dev.running, timeout=120)
        with closing(psycopg2.connect(database_url)) as connection:
            connection.autocommit = True
            cursor = connection.cursor()
            cursor.execute("select ferryman.enqueue('payments', '1', 'paid')")
            sent = "select from ferryman.outgoing where status = 'sent'"
            wait_until(lambda: cursor.execute(sent) or cursor.rowcount or not dev.running, timeout=60)
        assert dev.running, dev.log_text


def test_a_copy_from_a_git_url_carries_a_change_to_kafka(tmp_path, source, site, kafka):
    commit = "git init -q . && git add . && git -c user.name=test -c user.email=test@example.org commit -qm copy"
    run(["sh", "-c", commit], cwd=source)
    env = install(tmp_path / "venv", f"git+{source.as_uri()}") | site.env
    folder = tmp_path / site.name
    run(["sh", "-c", f"ferryman init {folder}"], cwd=tmp_path, env=env)
    assert (folder / "requirements.txt").read_text().startswith(f"ferryman[console] @ git+{source.as_uri()}@")
    (folder / "settings.py").unlink()
    site.sql("create table product (id int primary key)")
    topic = kafka.create_topic(f"{site.name}.product", 1)
    run(["sh", "-c", "ferryman init --from-database && ferryman migrate"], cwd=folder, env=env)
    python = tmp_path / "venv" / "bin" / "python"
    with (
        Process([python, "-m", "dramatiq", "actors", "--processes", "1"], folder, env),
        Process([python, "scheduler.py"], folder, env),
    ):
        site.sql("insert into product values (7)")
        reader = Consumer({"bootstrap.servers": kafka.url, "group.id": site.name})
        reader.assign([TopicPartition(topic, 0, 0)])
        message = reader.poll(60)
        reader.close()
    assert (message.key(), message.value()) == (b"7", b'{"id":7}')
