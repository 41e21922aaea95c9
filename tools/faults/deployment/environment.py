"""What the run tells a deployment through its environment."""

import os
from typing import Any

from ferryman import Kafka, RabbitMQ

BROKERS = {"main": RabbitMQ() if os.environ.get("AMQP_URL") else Kafka.from_env()}
RELEASE = int(os.environ.get("FAULTS_RELEASE", "0"))
"""How many deploys have gone before. Each one changes the settings."""
STRICT_DATABASE = bool(os.environ.get("FAULTS_STRICT_DATABASE"))


def named(name: str) -> dict[str, Any]:
    """The naming options of a producer or consumer. Odd releases rename it, and even ones roll that back."""
    return {"name": f"new_{name}", "formerly": name} if RELEASE % 2 else {"name": name}
