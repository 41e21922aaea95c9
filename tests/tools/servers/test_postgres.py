import os
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import psycopg2
import pytest

from ferryman.dev import account
from ferryman.dev.ports import is_listening
from tools.servers import NotInstalled, PgBouncer, Postgres, ServerError


def query(url, statement):
    with closing(psycopg2.connect(url)) as connection, connection, connection.cursor() as cursor:
        cursor.execute(statement)
        return cursor.fetchone()[0]


def test_commits_survive_a_crash_and_nothing_survives_the_exit():
    with Postgres(settings={"work_mem": "7MB"}) as server:
        assert os.getsid(server.pid) != os.getsid(0)
        query(server.url, "create table t as select 42 as n; select 1")
        with closing(psycopg2.connect(server.url)) as connection:
            server.kill()
            with pytest.raises(psycopg2.OperationalError):
                connection.cursor().execute("select 1")
        server.start()
        assert "automatic recovery" in server.log_text
        assert query(server.url, "select n from t") == 42
        assert query(server.url, "show work_mem") == "7MB"
        directory = server.directory
    assert not directory.exists()
    assert not is_listening(server.port)


def test_given_directory_keeps_the_data_and_a_bad_setting_is_explained():
    with tempfile.TemporaryDirectory() as directory:
        with Postgres(directory=directory) as server:
            server.create_database("kept")
        with pytest.raises(ServerError, match='unrecognized configuration parameter "no_such"'):
            Postgres(settings={"no_such": 1}, directory=directory).start()
        with Postgres(directory=directory) as server:
            assert query(server.database_url("kept"), "select current_database()") == "kept"


def test_database_of_any_name_is_utf8_and_is_dropped_while_in_use(postgres):
    name = 'Склад "1"/x'
    url = postgres.create_database(name)
    assert query(url, 'select upper(current_database() collate "default")') == name.upper()
    with closing(psycopg2.connect(url)):
        postgres.drop_database(url)
    with pytest.raises(psycopg2.OperationalError, match="does not exist"):
        psycopg2.connect(url)


def test_programs_come_from_the_installation(postgres, monkeypatch, tmp_path):
    assert subprocess.check_output([postgres.program("pgbench"), "--version"]).startswith(b"pgbench")
    monkeypatch.setenv("FERRYMAN_POSTGRES_BIN", str(tmp_path))
    with pytest.raises(NotInstalled, match=f"{tmp_path} has no postgres"), Postgres():
        pass


def test_directory_out_of_the_accounts_reach_is_explained(tmp_path):
    tmp_path.chmod(0o700)
    stranger = account.Account(("stranger", "x", os.getuid() + 1, os.getgid() + 1, "", "/", ""))
    with pytest.raises(ServerError, match=f'user "stranger" may not enter {tmp_path}'):
        account.hand_over(Path(tmp_path, "data"), stranger)


def test_pgbouncer_shares_one_backend_between_clients(postgres, database_url):
    with PgBouncer(postgres, {"default_pool_size": 1}) as bouncer:
        url = bouncer.reroute(database_url)
        with closing(psycopg2.connect(url)) as connection:
            with connection, connection.cursor() as cursor:
                cursor.execute("select pg_backend_pid()")
                [backend] = cursor.fetchone()
            assert query(url, "select pg_backend_pid()") == backend
        assert query(url, "select current_database()") == database_url.rpartition("/")[2]
