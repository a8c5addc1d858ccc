"""A stand-in for Claude that signs each thinking block with all that came before it, and checks those that return."""

import json
from hashlib import sha256


class Claude:
    def __init__(self):
        self.requests = []
        # Requests with a signature that does not fit, and the thinking blocks that came back.
        self.invalid = self.replayed = 0

    def think(self, system, tools, messages):
        """Checks a request whose messages have lists of blocks, and returns the reply's thinking block."""
        self.requests.append({"system": system, "tools": tools, "messages": messages})
        prefix, valid = sha256(_canonical([system, tools])), True
        for message in messages:
            for block in message["content"]:
                if block["type"] == "thinking":
                    self.replayed += 1
                    valid &= block["signature"] == prefix.hexdigest()
                prefix.update(_canonical([message["role"], block]))
        self.invalid += not valid
        return {"type": "thinking", "thinking": "The shelves may tell. " * 8, "signature": prefix.hexdigest()}


def unmarked(node):
    """Cache marks are no part of a prefix."""
    if isinstance(node, dict):
        return {key: unmarked(value) for key, value in node.items() if key != "cache_control"}
    return list(map(unmarked, node)) if isinstance(node, list) else node


def _canonical(node):
    return json.dumps(unmarked(node), sort_keys=True).encode()
