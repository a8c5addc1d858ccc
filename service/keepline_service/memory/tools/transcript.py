"""A stored message as a model may read it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from keepline_service.formats.parts import REASONING_TYPES
from keepline_service.formats.values import as_text
from keepline_service.model import Json
from keepline_service.store.database import Row

_SAID = ("content", "text", "output", "refusal", "tool_calls", "function", "function_call", "custom")


class Said(NamedTuple):
    seq: int
    turn: int
    speaker: str
    text: str


def said_in(row: Row) -> Said:
    """From the JSON as it was sent, which also has the text of items that Keepline only passes on."""
    item = msgspec.json.decode(row["body"])
    return Said(row["seq"], row["turn"], _speaker(item), "\n".join(_pieces(item)))


def _speaker(item: Json) -> str:
    content = item.get("content")
    if item.get("author"):
        return "operator"
    if isinstance(content, list) and content and all(_kind(block) == "tool_result" for block in content):
        return "tool"
    return str(item.get("role") or ("tool" if _kind(item).endswith("_output") else "assistant"))


def _pieces(node: Any) -> Iterator[str]:
    """What was said in a message of any of the three APIs. Metadata and reasoning are not for a model."""
    if isinstance(node, str):
        yield node
    elif isinstance(node, list):
        for child in node:
            yield from _pieces(child)
    elif isinstance(node, dict) and _kind(node) not in REASONING_TYPES:
        if "name" in node and (arguments := node.get("arguments", node.get("input"))) is not None:
            yield f"{node['name']}({as_text(arguments)})"
        elif keys := [key for key in _SAID if key in node]:
            for key in keys:
                yield from _pieces(node[key] or None)
        else:
            yield f"[{_kind(node) or 'attachment'}]"


def _kind(node: Any) -> str:
    return str(node.get("type") or "") if isinstance(node, dict) else ""
