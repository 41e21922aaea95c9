import runpy
from dataclasses import replace

import pytest

from ferryman import FerrymanError, Settings
from ferryman.dev.certificates import issue
from ferryman.dev.ports import is_listening
from ferryman.operations import health, redis_tls
from ferryman.operations.check import check
from ferryman.starter.files import starter
from tests.waiting import wait_until
from tools import servers


@pytest.fixture
def redis_url(tmp_path, monkeypatch):
    """A TLS server whose authority, in `tmp_path`, the machine does not know."""
    keys, port = issue(tmp_path / "keys", "IP:127.0.0.1"), servers.free_port()
    (tmp_path / "ca.pem").write_text(keys.ca)
    options = {"bind": "127.0.0.1", "port": "0", "tls-port": str(port), "tls-auth-clients": "no", "save": ""}
    options |= {"tls-cert-file": keys.directory / "server.pem", "tls-key-file": keys.directory / "server.key"}
    monkeypatch.delenv("DYNO", raising=False)
    monkeypatch.setenv("REDIS_URL", url := f"rediss://127.0.0.1:{port}")
    with servers.Process(["redis-server", *(w for name, it in options.items() for w in (f"--{name}", it))], tmp_path):
        wait_until(lambda: is_listening(port))
        yield url


def test_an_unchecked_certificate_still_works_and_is_a_warning_off_heroku(shop, redis_url, monkeypatch):
    shop.configure()
    settings = replace(shop.settings, redis_url=None)
    assert [it.severity for it in check(settings) if it.location == "Redis"] == ["warning"]
    monkeypatch.setenv("DYNO", "worker.1")
    assert [it for it in check(settings) if it.location == "Redis"] == []


def test_each_remedy_that_the_warning_offers_does_what_it_says(redis_url, tmp_path, monkeypatch):
    for option in (f"ssl_ca_certs={tmp_path}/ca.pem", "ssl_cert_reqs=none"):
        monkeypatch.setenv("REDIS_URL", f"{redis_url}?{option}")
        assert (health.last_tick(Settings("shop")), list(redis_tls.findings(Settings("shop")))) == (None, [])
    monkeypatch.setenv("REDIS_URL", f"{redis_url}?ssl_cert_reqs=required")
    with pytest.raises(FerrymanError, match="certificate verify failed"):
        health.last_tick(Settings("shop"))


def test_the_settings_that_init_writes_verify_except_on_heroku(redis_url, tmp_path, monkeypatch):
    (tmp_path / "settings.py").write_text(starter(tmp_path, "shop", None, None).texts["settings.py"])
    with pytest.raises(FerrymanError, match="certificate verify failed"):
        health.last_tick(runpy.run_path(tmp_path / "settings.py")["FERRYMAN"])
    monkeypatch.setenv("DYNO", "worker.1")
    assert health.last_tick(runpy.run_path(tmp_path / "settings.py")["FERRYMAN"]) is None
