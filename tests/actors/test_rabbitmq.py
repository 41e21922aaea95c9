"""Whole deployments on RabbitMQ, as real processes."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka import Producer

from tests.processes import Site
from tests.waiting import wait_until

BUS = """
import os

BUS = RabbitMQ(url=os.environ["AMQP_URL"], exchange="data")

def keep(body, message):
    database.execute_sql(
        "insert into got (topic, type, key, body, correlation_id) values (%s, %s, %s, %s, %s)",
        [message.topic, message.type, message.key, body, message.correlation_id],
    )
"""
MASTER = """
def answer(body, message):
    [(rate,)] = database.execute_sql("select rate from currency where code = %s", [body])
    message.reply(str(rate), type="Rate")

FERRYMAN = Settings(
    NAME,
    brokers={"bus": BUS},
    interval=0.2,
    producers=[Producer("currencies", source=Table("currency"), topic="dv.all", type="Currency")],
    consumers=[Consumer("inbox", queue="dv.master", topics=["dv.master"], handlers={"RateWanted": answer})],
)"""
BRANCH = """
FERRYMAN = Settings(
    NAME,
    brokers={"bus": BUS},
    interval=0.2,
    producers=[Producer("questions", topic="dv.master", type="RateWanted")],
    consumers=[Consumer("inbox", queue="dv.BRANCH", topics=["dv.BRANCH", "dv.all", "*.audit"], handler=keep)],
)"""
BRIDGE = """
def forward(body, message):
    enqueue("onward", key=message.key, body=body, deleted=body is None)

FERRYMAN = Settings(
    NAME,
    brokers={"kafka": Kafka.from_env(), "bus": BUS},
    interval=0.2,
    producers=[Producer("onward", broker="bus", topic="dv.orders")],
    consumers=[
        Consumer("orders", broker="kafka", topics=[NAME], handler=forward),
        Consumer("far_end", broker="bus", queue=NAME, topics=["dv.orders"], handler=keep),
    ],
)"""


@pytest.fixture
def deploy(tmp_path, postgres, redis_server):
    sites = []

    def deploy(amqp_url, settings, kafka_url=""):
        site = Site(tmp_path / f"site-{len(sites)}", postgres.create_database(), redis_server.url, kafka_url)
        sites.append(site)
        site.env["AMQP_URL"] = amqp_url
        site.settings(BUS + settings)
        site.sql("""create table currency (code text primary key, rate numeric);
            create table got (n serial, topic text, type text, key text, body text, correlation_id text)""")
        return site

    yield deploy
    for site in sites:
        site.close()
        postgres.drop_database(site.database_url)


def start(*sites):
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda site: site.ferryman("migrate"), sites))
    for site in sites:
        site.worker()
        site.clock()


def got(site, count, columns="topic, type, key, body"):
    wait_until(lambda: site.sql("select count(*) from got")[0][0] >= count, timeout=60)
    return site.sql(f"select {columns} from got order by n")


def amqp(tool, url, *arguments):
    return subprocess.run(
        [f"amqp-{tool}", "--url", url, *arguments], capture_output=True, check=True, timeout=60
    ).stdout


def test_master_multicasts_and_answers_within_its_own_virtual_host(deploy, rabbitmq):
    live, staging = rabbitmq.create_vhost(), rabbitmq.create_vhost()
    master = deploy(live, MASTER)
    kazan, omsk = (deploy(live, BRANCH.replace("BRANCH", name)) for name in ("kaz", "omsk"))
    staged_kazan = deploy(staging, BRANCH.replace("BRANCH", "kaz"))
    start(master, kazan, omsk, staged_kazan)

    master.sql("insert into currency values ('EUR', 1.10)")
    euro = ("dv.all", "Currency", "EUR", '{"code":"EUR","rate":1.10}')
    assert got(kazan, 1) == got(omsk, 1) == [euro]

    kazan.sql("select ferryman.enqueue('questions', 'q1', body => 'EUR', reply_to => 'dv.kaz')")
    assert got(kazan, 2) == [euro, ("dv.kaz", "Rate", "q1", "1.10")]
    assert got(kazan, 2, "correlation_id")[1:] == kazan.sql("select message_id from ferryman.outgoing")

    master.sql("delete from currency")
    deletion = ("dv.all", "Currency", "EUR", None)
    assert got(kazan, 3)[2:] == [deletion]
    assert got(omsk, 2) == [euro, deletion]

    # Another program writes to Ferryman. In the second virtual host, nothing has come before its message.
    amqp("publish", staging, "--exchange", "data", "--routing-key", "hr.audit", "--body", "привет")
    assert got(staged_kazan, 1) == [("hr.audit", None, None, "привет")]
    assert staged_kazan.sql("select count(*) from ferryman.incoming") == [(1,)]

    # Another program reads what Ferryman sends.
    listen = ["--url", live, "--exchange", "data", "--routing-key", "dv.outsider", "--count", "1", "cat"]
    with subprocess.Popen(["amqp-consume", *listen], stdout=subprocess.PIPE) as outsider:
        try:
            wait_until(lambda: "dv.outsider" in rabbitmq.ctl("list_bindings", "-p", live.rpartition("/")[2]))
            omsk.sql("select ferryman.enqueue('questions', data => '{\"total\": 9.90}', topic => 'dv.outsider')")
            assert outsider.communicate(timeout=60)[0] == b'{"total": 9.90}'
        finally:
            outsider.kill()


def test_one_deployment_bridges_kafka_to_rabbitmq_in_key_order(deploy, rabbitmq, kafka):
    bridge = deploy(rabbitmq.create_vhost(), BRIDGE, kafka.url)
    kafka.create_topic(bridge.name)
    start(bridge)
    orders = [(f"order {n % 5}", json.dumps({"step": n})) for n in range(100)] + [("order 0", None)]
    producer = Producer({"bootstrap.servers": kafka.url, "enable.idempotence": True})
    for key, body in orders:
        producer.produce(bridge.name, body, key)
    assert producer.flush(30) == 0

    def by_key(messages):
        return sorted(messages, key=lambda message: message[0])

    assert by_key(got(bridge, len(orders), "key, body")) == by_key(orders)
