"""`conversations.json` in Claude's data export. Newer ones name each message's parent, and so have branches."""

from datetime import datetime

from msgspec import Struct

from keepline_service.cli.located import Located
from keepline_service.cli.readers.common import OTHER_BRANCHES, Chat, branch, role_of, shaped

_ROLES = {"human": "user", "user": "user", "assistant": "assistant"}
# How the parent of a first message begins.
_ROOT = "00000000-0000-"


class _Block(Struct):
    type: str
    text: str | None = None


class _File(Struct):
    file_name: str | None = None
    extracted_content: str | None = None


class _Message(Struct):
    sender: str
    uuid: str | None = None
    parent_message_uuid: str | None = None
    created_at: datetime | None = None
    text: str | None = None
    content: list[_Block] | None = None
    attachments: list[_File] | None = None
    files: list[_File] | None = None


class _Conversation(Struct):
    chat_messages: list[_Message]
    uuid: str | None = None
    current_leaf_message_uuid: str | None = None


def read(place: Located) -> Chat:
    conversation = shaped(place, _Conversation, "a Claude conversation")
    shown = _last_shown(place, conversation)
    chat = Chat(session_id=f"claude-{conversation.uuid}" if conversation.uuid else "")
    chat.left_out[OTHER_BRANCHES] = len(conversation.chat_messages) - len(shown)
    for message in shown:
        blocks = message.content or []
        if message.text is None and message.content is None:
            raise place.error('a message of this conversation has neither "text" nor "content"')
        # Where there are blocks, "text" also holds the thinking and stand-ins for tools.
        texts = [block.text or "" for block in blocks] if blocks else [message.text or ""]
        chat.left_out.update(f"{block.type} blocks" for block in blocks if block.text is None)
        attached = message.attachments or []
        names = {file.file_name for file in attached}
        for file in attached + [file for file in message.files or [] if file.file_name not in names]:
            texts.append(f"[{file.file_name or 'file'}]\n{file.extracted_content or ''}".rstrip())
        chat.add(place, role_of(place, message.sender, _ROLES), texts, message.created_at)
    return chat


def _last_shown(place: Located, conversation: _Conversation) -> list[_Message]:
    """The branch that the export names, or else the one that was written to last."""
    listed = conversation.chat_messages
    if not any(message.parent_message_uuid for message in listed):
        return listed
    messages = {message.uuid or "": message for message in listed}
    if len(messages) < len(listed) or "" in messages:
        raise place.error('each message of this conversation needs a "uuid" of its own')
    parents: dict[str, str | None] = {}
    previous = None
    for key, message in messages.items():
        parent = message.parent_message_uuid or previous
        parents[key] = None if parent and parent.startswith(_ROOT) else parent
        previous = key
    inner = set(parents.values())
    leaves = [key for key in reversed(messages) if key not in inner] or list(messages)
    newest = max(leaves, key=lambda key: time.timestamp() if (time := messages[key].created_at) else 0)
    return [messages[key] for key in branch(place, parents, conversation.current_leaf_message_uuid or newest)]
