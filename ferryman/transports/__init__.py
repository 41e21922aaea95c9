"""The transports, one for each kind of broker. A client library is imported only when its broker is first used.

The names exported here are what a transport of your own is written with.
"""

from ferryman.errors import Outage
from ferryman.findings import Finding
from ferryman.transports.protocol import Broker, Envelope, Reader, Record, Report, Sender, Subscription, Topology
from ferryman.transports.rounds import send_in_rounds

__all__ = [
    "Broker",
    "Envelope",
    "Finding",
    "Outage",
    "Reader",
    "Record",
    "Report",
    "Sender",
    "Subscription",
    "Topology",
    "send_in_rounds",
]
