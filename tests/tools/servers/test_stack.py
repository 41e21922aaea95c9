def test_dev_refuses_settings_that_fix_a_brokers_address(site):
    site.settings(f"FERRYMAN = Settings(NAME, brokers={{'main': Kafka({site.env['KAFKA_URL']!r})}})")
    done = site.ferryman("dev", "--database-url", site.database_url, check=False)
    assert done.returncode == 1
    assert 'the settings fix the address of broker "main"' in done.stderr
    assert site.sql("select to_regnamespace('ferryman')") == [(None,)]


def test_dev_does_not_say_ready_when_the_worker_cannot_start(site):
    site.settings("FERRYMAN = Settings(NAME)")
    site.write("actors.py", "from ferryman.actors import *\nraise RuntimeError('a mistake in my actors')")
    done = site.ferryman("dev", "--database-url", site.database_url, check=False)
    assert (done.returncode, "ready;" in done.stdout) == (1, False)
    assert "a mistake in my actors" in done.stderr
