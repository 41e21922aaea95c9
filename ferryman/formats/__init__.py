"""Message bodies: JSON and XML, and the contracts that they must keep."""

from ferryman import exact_json as exact_json
