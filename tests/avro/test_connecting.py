"""Reaching a registry: addresses, logins and TLS."""

import ssl
from base64 import b64encode
from http.server import ThreadingHTTPServer

import pytest

from ferryman import Kafka
from ferryman.dev import certificates, schema_registry
from ferryman.errors import FerrymanError, Outage
from ferryman.transports.schema_registry import Refused, SchemaText

TEXT = SchemaText("AVRO", '"string"')


@pytest.fixture
def guarded(tmp_path, monkeypatch):
    """The address of a registry that demands TLS, a client's certificate and a password, and the keys' folder."""
    folder = certificates.issue(tmp_path / "keys", "IP:127.0.0.1").directory
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=folder / "ca.pem")
    context.load_cert_chain(folder / "server.pem", folder / "server.key")
    context.verify_mode = ssl.CERT_REQUIRED

    def secure(address, handler):
        class Guard(handler):
            def parse_request(self):
                parsed = super().parse_request()
                if parsed and self.headers["Authorization"] != f"Basic {b64encode(b'shop:s3cr@t').decode()}":
                    self.send_error(401)
                    return False
                return parsed

        server = ThreadingHTTPServer(address, Guard)
        server.socket = context.wrap_socket(server.socket, server_side=True)
        return server

    monkeypatch.setattr(schema_registry, "ThreadingHTTPServer", secure)
    with schema_registry.EmbeddedRegistry() as server:
        yield server.url.replace("http", "https"), folder


def test_credentials_and_certificates_come_from_the_environment_or_the_settings(guarded, monkeypatch):
    url, folder = guarded
    tls = {
        "ssl.ca.location": folder / "ca.pem",
        "ssl.certificate.location": folder / "client.pem",
        "ssl.key.location": folder / "client.key",
    }
    for name, value in zip(("CA_FILE", "CERT_FILE", "KEY_FILE"), tls.values(), strict=True):
        monkeypatch.setenv(f"SCHEMA_REGISTRY_{name}", str(value))
    monkeypatch.setenv("SCHEMA_REGISTRY_URL", url)
    monkeypatch.setenv("SCHEMA_REGISTRY_USER_INFO", "shop:s3cr@t")
    in_address = url.replace("//", "//shop:s3cr%40t@")
    for given in (None, tls | {"url": url, "basic.auth.user.info": "shop:s3cr@t"}, tls | {"url": in_address}):
        broker = Kafka.from_env(schema_registry=given)
        assert broker.schema_registry.id_of("a-value", TEXT) == 1
        assert "s3cr" not in f"{broker.describe()} {broker!r} {broker.schema_registry}"

    # The environment's credentials are not sent to an address that the settings name.
    refusals = [(tls | {"url": url}, "refuses the login"), (in_address, "CERTIFICATE_VERIFY_FAILED")]
    for given, cause in refusals:
        with pytest.raises(Outage, match=cause) as raised:
            Kafka.from_env(schema_registry=given).schema_registry.subjects()
        assert "s3cr" not in str(raised.value)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (None, "set SCHEMA_REGISTRY_URL"),
        ("registry:8081", "must begin with http"),
        (8081, "must be an address"),
        ({"url": "http://127.0.0.1", "timeot": 1}, "timeot"),
        ({"url": "http://127.0.0.1", "subject.name.strategy": "topics"}, 'did you mean "topic"'),
    ],
)
def test_a_wrong_setting_is_named(given, cause, monkeypatch):
    monkeypatch.delenv("SCHEMA_REGISTRY_URL", raising=False)
    with pytest.raises(FerrymanError, match=cause):
        Kafka.from_env(schema_registry=given).schema_registry.require_configured()


def test_subjects_follow_the_strategy_and_registering_can_be_left_to_others(registry):
    settings = {"url": registry.url, "subject.name.strategy": "topic_record", "auto.register.schemas": False}
    reading = Kafka.from_env(prefix="x.", schema_registry=settings).schema_registry
    assert reading.subject("items", "value", "shop.Item") == "x.items-shop.Item"
    with pytest.raises(Refused, match="is off"):
        reading.id_of("a", TEXT)
    number = Kafka.from_env(schema_registry=registry.url).schema_registry.id_of("a", TEXT)
    assert reading.id_of("a", TEXT) == number
