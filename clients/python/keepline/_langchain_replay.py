"""What LangChain's messages carry beyond text and calls, and has to go back to the model: reasoning and cache marks."""

from collections.abc import Sequence
from hashlib import blake2b
from typing import Any

import msgspec
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, convert_to_messages

from keepline._types import Json

# The key in a reply's `response_metadata` that says what it was written under.
_NOTE = "keepline"
# The log has these, so the server counts them.
_STORED_BLOCKS = ("text", "tool_use", "tool_call", "function_call")
_STORED_FIELDS = ("tool_calls", "function_call", "refusal", "parsed")


def turn_start(messages: Sequence[BaseMessage]) -> int:
    return next((at for at in reversed(range(len(messages))) if isinstance(messages[at], HumanMessage)), 0)


def steps_to_replay(messages: Sequence[BaseMessage]) -> list[AIMessage]:
    """This turn's latest tool step, and as many before it as the model was last given."""
    steps = [m for m in messages[turn_start(messages) :] if isinstance(m, AIMessage) and m.tool_calls]
    replayed = steps[-1].response_metadata.get(_NOTE, {}).get("replayed", 0) if steps else 0
    return steps[-1 - replayed :]


def reasoning(steps: Sequence[AIMessage]) -> list[Json]:
    """All that replaying the steps adds to a context."""
    blocks = [block for step in steps for block in blocks_of(step) if block.get("type") not in _STORED_BLOCKS]
    fields = ({k: v for k, v in step.additional_kwargs.items() if v and k not in _STORED_FIELDS} for step in steps)
    return msgspec.to_builtins([*blocks, *filter(None, fields)], enc_hook=str)  # type: ignore[no-any-return]


def replay(context: list[Json], tools: list[Json], steps: Sequence[AIMessage], *, signed: bool) -> tuple[Any, Json]:
    """The context's messages with the steps as the model wrote them, and the note to leave on its reply.

    `signed` reasoning is valid only after the very text that it was written under, and is otherwise left out.
    """
    by_calls = {_calls(step): step for step in steps}
    shown, replayed = convert_to_messages(context), 0
    prefix = blake2b(msgspec.json.encode(tools, enc_hook=str), digest_size=12)
    for position, (item, message) in enumerate(zip(context, shown, strict=True)):
        step = by_calls.get(_calls(message)) if isinstance(message, AIMessage) else None
        if step and (not signed or step.response_metadata.get(_NOTE, {}).get("prefix") == prefix.hexdigest()):
            shown[position], replayed = step, replayed + 1
            prefix.update(b"replayed")
        if signed:
            prefix.update(msgspec.json.encode(item))
    return shown, {_NOTE: {"prefix": prefix.hexdigest(), "replayed": replayed}}


def marked_system(text: str, prompts: Sequence[SystemMessage]) -> SystemMessage:
    """Prompts with cache marks keep their blocks. What Keepline pins after them becomes one more."""
    blocks = [block for prompt in prompts for block in blocks_of(prompt)]
    if all(block.keys() == {"type", "text"} for block in blocks):
        return SystemMessage(text)
    pinned = text.removeprefix(prompt_text(prompts)).lstrip()
    return SystemMessage([*blocks, {"type": "text", "text": pinned}])


def prompt_text(prompts: Sequence[SystemMessage]) -> str:
    return "\n\n".join(prompt.text for prompt in prompts)


def with_cache_mark(shown: list[Any], given: Sequence[BaseMessage]) -> list[Any]:
    """A mark on a message moves to the end of the context, since its own place may not be there."""
    marks = (block.get("cache_control") for message in reversed(given) for block in blocks_of(message))
    if (mark := next(filter(None, marks), None)) is None:
        return shown
    *blocks, last = blocks_of(shown[-1])
    return [*shown[:-1], shown[-1].model_copy(update={"content": [*blocks, last | {"cache_control": mark}]})]


def blocks_of(message: BaseMessage) -> list[Json]:
    content = [message.content] if isinstance(message.content, str) else message.content
    return [{"type": "text", "text": block} if isinstance(block, str) else block for block in content if block]


def _calls(message: AIMessage) -> str:
    return repr([(call["id"], call["name"], call["args"]) for call in message.tool_calls])
