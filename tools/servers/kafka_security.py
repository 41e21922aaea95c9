"""The secure listeners and users of a throw-away Apache Kafka."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ferryman.dev.certificates import CLIENT_NAME, Certificates, issue
from ferryman.dev.errors import ServerError
from ferryman.dev.ports import HOST, free_port

if TYPE_CHECKING:
    from confluent_kafka.admin import AdminClient


class KafkaSecurity:
    """A TLS listener that requires a client certificate, a SASL_PLAINTEXT listener with SCRAM, or both.

    As on Heroku, the server's certificate does not match its host name. `user` may do anything, and `reader` may read
    but not write. The passwords guard nothing: the plain listener is open anyway.
    """

    mechanism = "SCRAM-SHA-256"
    user, password = "ferryman", "ferryman-password"
    reader, reader_password = "reader", "reader-password"

    certificates: Certificates  # with TLS, from the broker's first start

    def __init__(self, kind: str) -> None:
        if kind not in ("tls", "scram", "both"):
            raise ServerError(f'security="{kind}" is unknown; use "tls", "scram" or "both"')
        self.tls, self.scram = kind != "scram", kind != "tls"
        self._tls_port, self._scram_port = free_port(), free_port()

    @property
    def tls_url(self) -> str:
        return f"{HOST}:{self._tls_port}"

    @property
    def scram_url(self) -> str:
        return f"{HOST}:{self._scram_port}"

    def tls_client(self) -> dict[str, Any]:
        """librdkafka's settings for the TLS listener."""
        return {
            "bootstrap.servers": self.tls_url,
            "security.protocol": "SSL",
            "ssl.ca.pem": self.certificates.ca,
            "ssl.certificate.pem": self.certificates.client_cert,
            "ssl.key.pem": self.certificates.client_key,
            "ssl.endpoint.identification.algorithm": "none",
        }

    def scram_client(self, *, read_only: bool = False) -> dict[str, Any]:
        """librdkafka's settings for the SCRAM listener."""
        return {
            "bootstrap.servers": self.scram_url,
            "security.protocol": "SASL_PLAINTEXT",
            "sasl.mechanism": self.mechanism,
            "sasl.username": self.reader if read_only else self.user,
            "sasl.password": self.reader_password if read_only else self.password,
        }

    def listeners(self) -> dict[str, tuple[str, int]]:
        """Each listener's protocol and port."""
        tls = {"TLS": ("SSL", self._tls_port)} if self.tls else {}
        return tls | ({"SCRAM": ("SASL_PLAINTEXT", self._scram_port)} if self.scram else {})

    def prepare(self, directory: Path) -> dict[str, object]:
        """Issue the certificates, and return the broker's settings."""
        settings: dict[str, object] = {}
        if self.tls:
            self.certificates = issue(directory / "certificates", "DNS:kafka.invalid")
            settings |= {
                "ssl.client.auth": "required",
                "ssl.keystore.type": "PEM",
                "ssl.keystore.key": self.certificates.server_key,
                "ssl.keystore.certificate.chain": self.certificates.server_cert,
                "ssl.truststore.type": "PEM",
                "ssl.truststore.certificates": self.certificates.ca,
            }
        if self.scram:
            settings |= {
                "sasl.enabled.mechanisms": self.mechanism,
                f"listener.name.scram.{self.mechanism.lower()}.sasl.jaas.config": (
                    "org.apache.kafka.common.security.scram.ScramLoginModule required;"
                ),
                "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
                "super.users": f"User:ANONYMOUS;User:{self.user};User:CN={CLIENT_NAME}",
            }
        return settings

    def format_options(self) -> list[str]:
        users = {self.user: self.password, self.reader: self.reader_password} if self.scram else {}
        return [f"--add-scram={self.mechanism}=[name={name},password={secret}]" for name, secret in users.items()]

    def restrict_reader(self, admin: "AdminClient") -> None:
        if not self.scram:
            return
        from confluent_kafka.admin import (  # type: ignore[attr-defined]
            AclBinding,
            AclOperation,
            AclPermissionType,
            ResourcePatternType,
            ResourceType,
        )

        right = (ResourcePatternType.LITERAL, f"User:{self.reader}", "*", AclOperation.READ, AclPermissionType.ALLOW)
        bindings = [AclBinding(resource, "*", *right) for resource in (ResourceType.TOPIC, ResourceType.GROUP)]
        for created in admin.create_acls(bindings, request_timeout=30).values():
            created.result()
