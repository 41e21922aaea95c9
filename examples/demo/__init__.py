"""`make demo`: the round trip on the example shop, with real processes and throw-away servers."""
