"""Message bodies: JSON and XML, and the contracts that they must keep."""
