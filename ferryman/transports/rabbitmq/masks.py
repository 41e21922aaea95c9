"""The masks of a topic exchange."""


def matches(mask: str, routing_key: str) -> bool:
    """Words are parted by dots. `*` stands for one word, and `#` for any number, or none."""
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
