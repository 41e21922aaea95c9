"""Measures the memory and connections of the Procfile's processes, with the example shop at work."""

import json
import os
import sys
import time
import urllib.request
from contextlib import ExitStack, closing
from pathlib import Path

import confluent_kafka
import psycopg2
import redis

from ferryman.dev.ports import is_listening
from ferryman.dev.process import run
from tools import servers

from .usage import peak_megabytes

ROOT = Path(__file__).parents[2]
ROWS, MESSAGES = 20_000, 2000
STATE = """select
    (select count(*) - 1 from pg_stat_activity where datname = current_database() and usename is not null),
    (select count(*) from ferryman.outgoing where status = 'sent'),
    (select count(*) from ferryman.incoming where status = 'processed')"""


def main():
    with ExitStack() as stack:
        postgres, cache, kafka = (
            stack.enter_context(kind()) for kind in (servers.Postgres, servers.Redis, servers.EmbeddedKafka)
        )
        port = servers.free_port()
        env = {"DATABASE_URL": postgres.url, "REDIS_URL": cache.url, "KAFKA_URL": kafka.url, "PORT": str(port)}
        env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        commands = dict(line.split(": ", 1) for line in (ROOT / "Procfile").read_text().splitlines())
        run(["sh", "-c", commands.pop("release")], cwd=ROOT, env=env)
        sender = confluent_kafka.Producer({"bootstrap.servers": kafka.url})
        for number in range(MESSAGES):
            sender.produce("mdm.products", json.dumps({"code": f"in-{number}", "name": "Coffee"}), f"in-{number}")
        sender.flush(60)
        sender.close()
        processes = {name: stack.enter_context(servers.Process(it.split(), ROOT, env)) for name, it in commands.items()}

        connection = stack.enter_context(closing(psycopg2.connect(postgres.url)))
        connection.autocommit = True
        cursor, client = connection.cursor(), stack.enter_context(redis.Redis.from_url(cache.url))
        cursor.execute("insert into product (code, name) select n, 'Tea' from generate_series(1, %s) n", [ROWS])
        browser = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        most_database = most_redis = pages = sent = handled = 0
        deadline = time.monotonic() + 600
        while (sent, handled) != (2 * ROWS + MESSAGES, MESSAGES) or not pages:
            if time.monotonic() > deadline:
                sys.exit(f"only {sent} were sent and {handled} handled:\n{processes['worker'].log_text[-3000:]}")
            if is_listening(port):
                with browser.open(f"http://127.0.0.1:{port}/", timeout=60):
                    pages += 1
            cursor.execute(STATE)
            connections, sent, handled = cursor.fetchone()
            most_database, most_redis = max(most_database, connections), max(most_redis, len(client.client_list()) - 1)
            time.sleep(0.2)
        for name, process in processes.items():
            print(f"{name}: {sum(peak_megabytes(process.pid)):.0f} MB")
        print(f"connections: {most_database} to PostgreSQL, {most_redis} to Redis")


if __name__ == "__main__":
    main()
