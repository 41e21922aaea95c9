"""What the run tells a deployment through its environment."""

import os

from ferryman import Kafka, RabbitMQ

BROKERS = {"main": RabbitMQ() if os.environ.get("AMQP_URL") else Kafka.from_env()}
RELEASE = int(os.environ.get("FAULTS_RELEASE", "0"))
"""How many deploys have gone before. Each one changes the settings."""
STRICT_DATABASE = bool(os.environ.get("FAULTS_STRICT_DATABASE"))
