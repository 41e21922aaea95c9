"""Matching routing keys as a topic exchange does."""


def matches(mask: str, routing_key: str) -> bool:
    """Return whether a routing key matches a binding's mask.

    Dots separate the words of both. In the mask, `*` stands for one word, and `#` for any number of words, or none.
    """
    words = routing_key.split(".") if routing_key else []
    consumed = {0}
    for part in mask.split(".") if mask else []:
        if part == "#":
            consumed = set(range(min(consumed), len(words) + 1))
        else:
            consumed = {count + 1 for count in consumed if count < len(words) and part in ("*", words[count])}
        if not consumed:
            return False
    return len(words) in consumed
