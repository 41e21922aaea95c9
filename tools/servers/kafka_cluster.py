"""Two more Kafka nodes, which turn the run's single node into a cluster of three for a while."""

import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from confluent_kafka import ElectionType, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, PartitionMetadata  # type: ignore[attr-defined]

from ferryman.dev.ports import HOST
from ferryman.dev.process import run
from tools.faults.waiting import wait_for
from tools.servers import ApacheKafka, free_port

Partition = tuple[str, int]

FIRST_NODE = 1
DOOMED_NODE = 2
_SURVIVING_NODE = 3


class KafkaCluster:
    """Spreads every partition over three nodes, and gathers them on the first node again.

    Args:
        first: The node that always runs. It is the only controller.
        listeners: The names of the listeners that clients use. Every node must offer each of them.
    """

    def __init__(self, first: ApacheKafka, listeners: Sequence[str]) -> None:
        self._first, self._listeners = first, listeners
        self._nodes: dict[int, ApacheKafka] = {}

    @contextmanager
    def three_nodes(self, logs: Path) -> Iterator[None]:
        """Give each partition three replicas, all in sync, for the length of the block.

        One new node leads the even partitions, which include the groups' offsets, and the other leads the odd ones.

        Args:
            logs: The folder that gets the new nodes' logs.
        """
        self._nodes = {number: self._new_node(number) for number in (DOOMED_NODE, _SURVIVING_NODE)}
        with ExitStack() as stack:
            for number, node in self._nodes.items():
                stack.push(node)
                stack.callback(_keep_log, node, logs / f"broker-{number}.log")
            with ThreadPoolExecutor() as pool:
                list(pool.map(ApacheKafka.start, self._nodes.values()))
            orders = ([DOOMED_NODE, _SURVIVING_NODE, FIRST_NODE], [_SURVIVING_NODE, DOOMED_NODE, FIRST_NODE])
            self._reassign({partition: orders[partition[1] % 2] for partition in self._partitions()})
            wait_for(self._elect_preferred_leaders, "the new nodes to lead")
            yield
            self._reassign({partition: [FIRST_NODE] for partition in self._partitions()})

    def kill_leader(self) -> list[Partition]:
        """Kill one node, wait until others lead its partitions, and return those partitions."""

        def led() -> list[Partition]:
            return [partition for partition, state in self._partitions().items() if state.leader == DOOMED_NODE]

        # An earlier fault of this round may have moved the leaders.
        wait_for(self._elect_preferred_leaders, "the new nodes to lead")
        lost = led()
        self._nodes[DOOMED_NODE].kill()
        wait_for(
            lambda: all(state.leader in (FIRST_NODE, _SURVIVING_NODE) for state in self._partitions().values()),
            "new leaders",
        )
        return lost

    def _new_node(self, number: int) -> ApacheKafka:
        node = ApacheKafka(self._first.settings)
        ports = {"PLAINTEXT": node.port} | {name: free_port() for name in self._listeners}
        addresses = ",".join(f"{name}://{HOST}:{port}" for name, port in ports.items())
        node.settings |= {
            "process.roles": "broker",
            "node.id": number,
            "listeners": addresses,
            "advertised.listeners": addresses,
        }
        return node

    def _admin(self) -> AdminClient:
        return AdminClient({"bootstrap.servers": self._first.url, "log_level": 0})

    def _partitions(self) -> dict[Partition, PartitionMetadata]:
        topics = self._admin().list_topics(timeout=30).topics
        return {(name, number): state for name, topic in topics.items() for number, state in topic.partitions.items()}

    def _reassign(self, replicas: Mapping[Partition, list[int]]) -> None:
        """Move the partitions to these nodes, and wait until exactly these are in sync."""
        moves = [{"topic": topic, "partition": n, "replicas": nodes} for (topic, n), nodes in replicas.items()]
        plan = self._first.directory / "reassignment.json"
        plan.write_text(json.dumps({"version": 1, "partitions": moves}))
        # The Python client cannot reassign partitions.
        options = ["--bootstrap-server", self._first.url, "--reassignment-json-file", str(plan), "--execute"]
        run(self._first.tool("org.apache.kafka.tools.reassign.ReassignPartitionsCommand", *options))

        def moved() -> bool:
            states = self._partitions()
            return all(set(states[p].replicas) == set(states[p].isrs) == set(nodes) for p, nodes in replicas.items())

        wait_for(moved, "the partitions to move")

    def _elect_preferred_leaders(self) -> bool:
        """Ask that each partition's first replica lead it, and return whether that was so already."""
        misled = [TopicPartition(*p) for p, state in self._partitions().items() if state.leader != state.replicas[0]]
        if misled:
            admin = self._admin()
            with suppress(KafkaException):  # The replica is not in sync yet, so the caller asks again.
                admin.elect_leaders(ElectionType.PREFERRED, misled).result()
        return not misled


def _keep_log(node: ApacheKafka, target: Path) -> None:
    with suppress(FileNotFoundError), node.log.open() as source, target.open("a") as copy:
        shutil.copyfileobj(source, copy)
