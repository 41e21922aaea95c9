"""A serializer: the card that the web shop shows for a product."""

import json

import ferryman


def render(change: ferryman.Change) -> ferryman.Outgoing:
    if change.deleted or change.data["draft"]:
        return ferryman.Outgoing(None)
    card = {"title": change.data["name"], "price": f"{change.data['price']} EUR"}
    return ferryman.Outgoing(json.dumps(card), content_type="application/json")
