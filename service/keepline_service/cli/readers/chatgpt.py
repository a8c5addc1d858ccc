"""`conversations.json` in ChatGPT's data export: a tree of messages, with the leaf that was last on show."""

from datetime import datetime
from typing import Any

from msgspec import Struct

from keepline_service.cli.located import Located
from keepline_service.cli.readers.common import OTHER_BRANCHES, Chat, branch, role_of, shaped

_ROLES = {role: role for role in ("user", "assistant", "system", "tool")}


class _Author(Struct):
    role: str


class _Content(Struct):
    content_type: str = "text"
    parts: list[str | dict[str, Any] | None] | None = None
    text: str | None = None


class _Metadata(Struct):
    is_visually_hidden_from_conversation: bool | None = None


class _Message(Struct):
    author: _Author
    content: _Content
    create_time: datetime | None = None
    recipient: str | None = None
    metadata: _Metadata | None = None


class _Node(Struct):
    message: _Message | None = None
    parent: str | None = None


class _Conversation(Struct):
    mapping: dict[str, _Node]
    current_node: str | None = None
    conversation_id: str | None = None
    id: str | None = None


def read(place: Located) -> Chat:
    conversation = shaped(place, _Conversation, "a ChatGPT conversation")
    nodes = conversation.mapping
    parents = {key: node.parent for key, node in nodes.items()}
    shown = branch(place, parents, conversation.current_node or _only_leaf(place, parents))
    own_id = conversation.conversation_id or conversation.id
    chat = Chat(session_id=f"chatgpt-{own_id}" if own_id else "")
    chat.left_out[OTHER_BRANCHES] = sum(1 for key in nodes.keys() - shown if nodes[key].message)
    for message in filter(None, (nodes[key].message for key in shown)):
        role, content = role_of(place, message.author.role, _ROLES), message.content
        hidden = message.metadata and message.metadata.is_visually_hidden_from_conversation
        texts = [_text(part) for part in content.parts or [content.text] if part]
        if role == "tool" or (message.recipient or "all").strip().lower() != "all":
            chat.left_out["tool steps"] += 1
        elif texts and not hidden:
            chat.add(place, role, texts, message.create_time)
        elif texts or content.content_type != "text":
            chat.left_out["hidden messages, such as reasoning and custom instructions"] += 1
    return chat


def _only_leaf(place: Located, parents: dict[str, str | None]) -> str | None:
    leaves = parents.keys() - parents.values()
    if len(leaves) > 1:
        raise place.error('this conversation has branches, and no "current_node" to say which was last on show')
    return next(iter(leaves or parents), None)


def _text(part: str | dict[str, Any]) -> str:
    """Speech comes with its transcript. The export only points to a picture or a recording."""
    if isinstance(part, str):
        return part
    kind = str(part.get("content_type", "file")).removesuffix("_asset_pointer")
    return str(part.get("text") or f"[{kind}]")
