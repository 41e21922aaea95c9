"""JSON, XML, conversion rules and contracts."""
