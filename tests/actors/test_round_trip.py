import signal

import pytest

from tests.waiting import wait_until


@pytest.mark.parametrize(("threads", "group"), [(1, False), (8, True)])
def test_row_reaches_a_handler_through_kafka_and_sigterm_stops_it_all(site, kafka, threads, group):
    kafka.create_topic(site.name)
    site.sql("create table product (id int primary key, name text); create table copy (key text, body text)")
    site.settings("""
        def keep(body, message):
            database.execute_sql("insert into copy values (%s, %s)", [message.key, body])

        FERRYMAN = Settings(
            NAME,
            interval=0.2,
            producers=[Producer("products", topic=NAME, source=Table("product"))],
            consumers=[Consumer("copies", topics=[NAME], handler=keep)],
        )""")
    site.ferryman("migrate")
    worker, clock = site.worker(processes=2 if group else 1, threads=threads), site.clock()
    site.sql("insert into product values (1, 'tea')")
    wait_until(lambda: site.sql("select * from copy") == [("1", '{"id":1,"name":"tea"}')])
    site.run("python", "-c", "import actors; actors.enqueue.send('products', key=2)")
    wait_until(lambda: site.sql("select * from copy where key = '2'") == [("2", None)])

    for process in (worker, clock):
        process.signal(signal.SIGTERM, group=group)
    wait_until(lambda: not worker.running and not clock.running, timeout=10)
    assert (worker.returncode, clock.returncode) == (0, 0)
    assert site.sql("select stage from ferryman.worker") == []
    assert "Traceback" not in worker.log_text + clock.log_text
