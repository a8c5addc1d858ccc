"""Notices when a message that the log already holds is changed. A context is built from the log, and would not show it.

Each stored message has a digest of what it says in its metadata, so that any process can tell.
"""

from collections.abc import Mapping, Sequence
from hashlib import blake2b

import msgspec
from langchain_core.messages import AIMessage, BaseMessage

from keepline._langchain_replay import blocks_of
from keepline._steps import Steps, tail
from keepline._types import StoredMessage

METADATA_KEY = "langchain_digests"
# By message id: the digest of the message as it was stored, and as the graph's state had it, if that differed.
Digests = Mapping[str | None, Sequence[str]]

# The log may also hold what the state never had, such as staff's messages, so this many more are read.
_EXTRA_READ = 100
_encode = msgspec.json.Encoder(order="sorted", enc_hook=str).encode


class IgnoredEditError(ValueError):
    """The model would not be shown a change to the history."""


def digest(message: BaseMessage) -> str:
    """Of text, calls and media. Middleware may move cache marks and drop reasoning freely."""
    if isinstance(message, AIMessage):
        rest: list[object] = [(call["name"], call["args"]) for call in message.tool_calls]
    else:
        rest = [block | {"cache_control": None} for block in blocks_of(message) if block.get("type") != "text"]
    return blake2b(_encode([str(message.text), rest]), digest_size=8).hexdigest()


def check(session_id: str, messages: Sequence[BaseMessage], known: Digests) -> Steps[Digests]:
    """Raises `IgnoredEditError`, or returns the digests of those of the messages that the log holds.

    The log is read only if `known`, the digests from this process's last call, leave a doubt.
    """
    doubted = [at for at, message in enumerate(messages) if digest(message) not in known.get(message.id, ())]
    if any(messages[at].id in known or _is_summary(messages[at]) for at in doubted):
        log = yield from tail(session_id, None)
    elif doubted and doubted[0] < latest_reply(messages):
        # It has been answered, so another process may have stored it.
        log = yield from tail(session_id, len(messages) - doubted[0] + _EXTRA_READ)
    else:
        return known
    return {**known, **_compare([messages[at] for at in doubted], log)}


def latest_reply(messages: Sequence[BaseMessage]) -> int:
    return next((at for at in reversed(range(len(messages))) if isinstance(messages[at], AIMessage)), 0)


def _compare(messages: Sequence[BaseMessage], log: Sequence[StoredMessage]) -> Digests:
    by_id = {stored.to_dict().get("id"): stored for stored in log}
    found = {}
    for message in messages:
        if stored := by_id.get(message.id):
            metadata = stored.to_dict().get("metadata")
            # An erased message has no digest, nor has one that was stored by other means.
            digests = metadata.get(METADATA_KEY) if isinstance(metadata, dict) else None
            if digests and digest(message) not in digests:
                raise IgnoredEditError(
                    f"Message {message.id} was edited after Keepline stored it as seq {stored.seq}, so the model "
                    "would be shown the old text. To shorten old tool results, set max_tool_result_tokens or "
                    "projections in place of that middleware. To change what was said, call erase_message("
                    f"{stored.seq}) or rewind({stored.seq - 1}) on the session."
                )
            found[message.id] = digests or [digest(message)]
        elif log and _is_summary(message):
            raise IgnoredEditError(
                "SummarizationMiddleware replaced earlier messages, but Keepline builds the context from the whole "
                f"log and summarises it itself. Remove that middleware, and message {message.id} from the state."
            )
    return found


def _is_summary(message: BaseMessage) -> bool:
    return message.additional_kwargs.get("lc_source") == "summarization"
