"""Installs the programs that the tests need and the machine lacks. `make test` runs it first."""

import os
import sys
from collections.abc import Callable

from ferryman.dev.programs import install_from_debian, which
from tools.servers import ApacheKafka, Postgres, ServerError, apicurio

# A program, and the Debian package that has it. PostgreSQL, Java and Maven install themselves on first use.
PACKAGES = {
    "amqp-publish": "amqp-tools",
    "chromium-headless-shell": "chromium-headless-shell",
    "openssl": "openssl",
    "pgbouncer": "pgbouncer",
    "promtool": "prometheus",
    "ps": "procps",
    "rabbitmq-server": "rabbitmq-server",
    "redis-server": "redis-server",
    "xmllint": "libxml2-utils",
}


def main() -> bool:
    missing = [package for program, package in PACKAGES.items() if not which(program)]
    steps: dict[str, Callable[[], object]] = {
        ", ".join(missing): lambda: install_from_debian(*missing) if missing else None,
        "PostgreSQL": lambda: Postgres().program("postgres"),
        "Apache Kafka": lambda: ApacheKafka().tool("kafka.Kafka"),
        "Apicurio Registry": apicurio.home,
    }
    failed = False
    for name, step in steps.items():
        try:
            step()
        except ServerError as error:
            failed = True
            print(f"Could not install {name}: {error}", file=sys.stderr)
    return failed and os.environ.get("FERRYMAN_REQUIRE_SERVERS") == "1"


if __name__ == "__main__":
    sys.exit(main())
