from tests.waiting import wait_until


def test_refused_request_is_logged_with_its_cause_and_without_its_arguments(site):
    site.settings('FERRYMAN = Settings(NAME, brokers={"main": Kafka.from_env()}, producers=[Producer("payments")])')
    site.ferryman("migrate")
    worker = site.worker()
    site.write(
        "ask.py",
        """
        import actors
        actors.enqueue.send("paymnets", key="1", body="hunter2")
        actors.enqueue.send("payments", key="1", body="{}", headers="hunter2")
        actors.enqueue.send("payments", key="1", bdy="hunter2")
        """,
    )
    site.run("python", "ask.py")
    wait_until(lambda: worker.log_text.count("actors.enqueue is refused") == 3, 20)
    for cause in ('did you mean "payments"?', "headers must be a mapping", "'bdy'"):
        assert cause in worker.log_text
    assert "hunter2" not in worker.log_text
