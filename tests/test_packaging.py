import subprocess
import sys
import tomllib
from fnmatch import fnmatch

from tests.processes import ROOT

SETUP = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
FILES = {
    path: ".".join([name, *path.parent.relative_to(ROOT / folder).parts])
    for name, folder in SETUP["package-dir"].items()
    for path in (ROOT / folder).rglob("*")
    if path.is_file() and "__pycache__" not in path.parts and not path.name.startswith(".")
}


def test_every_folder_is_listed_as_a_package():
    assert sorted(SETUP["packages"]) == sorted(set(FILES.values()))


def test_every_file_goes_into_the_wheel():
    patterns = ["*.py", *SETUP["package-data"]["*"]]
    assert [path for path in FILES if not any(fnmatch(path.name, pattern) for pattern in patterns)] == []


def test_importing_needs_no_settings_and_loads_no_worker_or_broker_client(tmp_path):
    program = """if True:
        import sys, psycopg2
        psycopg2.connect = None
        sys.addaudithook(lambda event, _: event == "socket.connect" and sys.exit("it connected"))
        import ferryman
        print(*sys.modules)"""
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env={}, capture_output=True, text=True)
    loaded = set(done.stdout.split())
    assert "ferryman" in loaded, done.stderr
    assert not loaded & {"dramatiq", "redis", "confluent_kafka", "pika", "apscheduler", "flask", "lxml", "pytest"}
