"""A deployment as users run it: a folder with a settings module, `dramatiq actors` and `python scheduler.py`."""

import os
import subprocess
import sys
import textwrap
import uuid
from pathlib import Path

import psycopg2

from tools.servers import Process

ROOT = Path(__file__).parent.parent
BIN = Path(sys.executable).parent


class Site:
    """`settings.py` starts with `from ferryman import *` and has NAME, which is unique and so suits topics too."""

    def __init__(self, folder, database_url, redis_url, kafka_url=""):
        self.folder = Path(folder)
        self.folder.mkdir(exist_ok=True)
        self.name = f"t{uuid.uuid4().hex[:10]}"
        self.env = {"DATABASE_URL": database_url, "REDIS_URL": redis_url, "KAFKA_URL": kafka_url}
        self.database_url = database_url
        self._started = []
        self.write("actors.py", "from ferryman.actors import *")
        self.write("scheduler.py", (ROOT / "scheduler.py").read_text())

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(textwrap.dedent(text))

    def settings(self, text):
        self.write("settings.py", f"from ferryman import *\nNAME = {self.name!r}\n{textwrap.dedent(text)}")

    def run(self, *argv, check=True, input=None, timeout=120):
        env = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1", **self.env}
        argv = [str(BIN / argv[0]), *map(str, argv[1:])]
        done = subprocess.run(
            argv, cwd=self.folder, env=env, input=input, capture_output=True, text=True, timeout=timeout
        )
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    def ferryman(self, *arguments, **options):
        return self.run("ferryman", *arguments, **options)

    def start(self, *argv, env=None):
        log = self.folder / f"{argv[0]}-{len(self._started)}.log"
        env = {"PYTHONDONTWRITEBYTECODE": "1", **self.env, **(env or {})}
        self._started.append(Process([str(BIN / argv[0]), *map(str, argv[1:])], cwd=self.folder, env=env, log=log))
        return self._started[-1].start()

    def worker(self, processes=1, threads=8, env=None):
        return self.start("dramatiq", "actors", "--processes", processes, "--threads", threads, env=env)

    def clock(self):
        return self.start("python", "scheduler.py")

    def sql(self, statement, *parameters):
        connection = psycopg2.connect(self.database_url)
        try:
            with connection, connection.cursor() as cursor:
                cursor.execute(statement, parameters or None)
                return cursor.fetchall() if cursor.description else None
        finally:
            connection.close()

    def close(self):
        for process in self._started:
            process.kill()
            print(process.log_text[-4000:])
