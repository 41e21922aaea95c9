"""Message bodies: JSON, XML, Avro and change events, and the contracts that they must keep."""
