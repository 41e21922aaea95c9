"""The broker that the environment names."""

import os

from ferryman import Kafka, RabbitMQ

BROKERS = {"main": RabbitMQ() if os.environ.get("AMQP_URL") else Kafka.from_env()}
