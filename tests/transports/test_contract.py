"""Each transport passes the contract that users' own transports are tested with."""

import pytest

from ferryman import Kafka, RabbitMQ, Webhook, testing
from ferryman.dev.ports import free_port
from tests.docs.pages import block
from tests.transports.traffic import unique
from tests.waiting import wait_until

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


class TestKafka(testing.BrokerContract):
    @pytest.fixture
    def broker(self, kafka):
        return Kafka(kafka.url)

    @pytest.fixture
    def unreachable_broker(self):
        return Kafka(f"127.0.0.1:{free_port()}")

    @pytest.fixture
    def topic(self, kafka):
        return kafka.create_topic(unique(), 1)

    @pytest.fixture
    def refused(self):
        return {"body": bytes(2**21)}


class TestRabbitMQ(testing.BrokerContract):
    @pytest.fixture
    def broker(self, rabbitmq):
        return RabbitMQ(rabbitmq.url, unique("data"))

    @pytest.fixture
    def unreachable_broker(self):
        return RabbitMQ(f"amqp://127.0.0.1:{free_port()}")

    @pytest.fixture
    def refused(self):
        return {"topic": "unbound"}


class TestWebhook(testing.BrokerContract):
    @pytest.fixture
    def broker(self, receiver):
        receiver.answer = lambda call: 422 if call.body == b"bad" else 204
        return Webhook(receiver.url)

    @pytest.fixture
    def unreachable_broker(self):
        return Webhook(f"http://127.0.0.1:{free_port()}")

    @pytest.fixture
    def refused(self):
        return {"body": b"bad"}

    @pytest.fixture
    def received(self, receiver):
        def received(count):
            wait_until(lambda: len(receiver.taken) >= count)
            return [call.record() for call in receiver.taken]

        return received


_folder = block("docs/own-broker.md", "A broker in one file").run(__name__="folder_broker")
TestFolder = block("docs/own-broker.md", "Testing it").run(__name__=__name__, Folder=_folder["Folder"])["TestFolder"]
