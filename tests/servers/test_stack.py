def test_dev_refuses_settings_that_fix_a_brokers_address(site):
    site.settings(f"FERRYMAN = Settings(NAME, brokers={{'main': Kafka({site.env['KAFKA_URL']!r})}})")
    done = site.ferryman("dev", "--database-url", site.database_url, check=False)
    assert done.returncode == 1
    assert 'the settings fix the address of broker "main"' in done.stderr
    assert site.sql("select to_regnamespace('ferryman')") == [(None,)]
