"""Brokers. The stages know only `protocol`; a client library is imported when a broker is first used."""
