"""Judges a run by the ledger, the broker and the second database. It imports nothing of Ferryman."""
