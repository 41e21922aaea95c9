"""Avro: schemas from columns, and the conversion between Ferryman's JSON documents and Avro's binary encoding."""
