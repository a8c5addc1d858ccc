"""Keepline for LangChain and LangGraph agents. Install `keepline[langchain]`.

agent = create_agent(model, tools, middleware=[KeeplineMiddleware(client, max_input_tokens=4000)])
agent.invoke({"messages": [text]}, {"configurable": {"thread_id": "ticket-42"}})
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any, Unpack

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import (
    AIMessage,
    AnyMessage,
    RemoveMessage,
    SystemMessage,
    ToolMessage,
    convert_to_openai_messages,
)
from langchain_core.tools import BaseTool, StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.config import get_config
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from keepline import _langchain_edits as edits
from keepline import _langchain_replay as replay
from keepline import tools
from keepline._client import AsyncClient, Client
from keepline._errors import BudgetError
from keepline._steps import Link, Steps, adapter_settings, run, run_async, tail
from keepline._types import Json, SessionSettings

__all__ = ["KeeplineMiddleware"]

_THREADS_REMEMBERED = 4096
# Up to this many messages, sending them again costs less than asking which the log holds.
_FEW = 16
_BATCH = 1000


@dataclass(slots=True)
class _Thread:
    link: Link
    # The id of the last message that was stored. It only saves work: the server skips ids that it holds.
    newest: str | None = None
    # Of the messages of the latest call. These too only save work: the log has them.
    digests: edits.Digests = field(default_factory=dict)


class KeeplineMiddleware(AgentMiddleware[AgentState[Any], Any, Any]):
    """Stores an agent's messages, and gives each model call a context that fits the budget.

    Put it last, so that it counts the prompt and the tools as other middleware leaves them. The session is
    `session_id`, or else the run's `thread_id`. `settings` are those of `Client.session`, and a run can add
    its own, such as `user_id`, under the key "keepline" of its `configurable`. `memory_tools` gives the
    agent the tools of `keepline.tools`. `prune` leaves only the latest turn in the graph's state after a
    run, so that a checkpointer's work does not grow with the conversation.
    """

    def __init__(
        self,
        client: Client | AsyncClient,
        session_id: str | None = None,
        *,
        memory_tools: bool = False,
        prune: bool = False,
        **settings: Unpack[SessionSettings],
    ) -> None:
        if settings.get("profile") in ("anthropic", "openai-responses"):
            raise TypeError("LangChain writes the provider's own form, so `profile` must be a Chat Completions one.")
        self._transport = client._transport
        self._session_id = session_id
        self._prune = prune
        self._settings = {"profile": "openai"} | adapter_settings(settings)
        self._thread = lru_cache(_THREADS_REMEMBERED)(lambda session_id: _Thread(Link(session_id)))
        self.tools = [self._tool(**schema["function"]) for schema in tools.SCHEMAS] if memory_tools else []

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        fitted, note = run(self._transport, self._fitted(request))
        return _noted(handler(fitted), note)

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        fitted, note = await run_async(self._transport, self._fitted(request))
        return _noted(await handler(fitted), note)

    # A reply is stored here or with the next model call, not as it arrives: a reviewer may yet edit it.
    def after_agent(self, state: AgentState[Any], runtime: Any) -> Json | None:
        return run(self._transport, self._finish(state["messages"]))

    async def aafter_agent(self, state: AgentState[Any], runtime: Any) -> Json | None:
        return await run_async(self._transport, self._finish(state["messages"]))

    def _current(self) -> tuple[_Thread, Json]:
        configurable = get_config().get("configurable", {})
        session_id = self._session_id or configurable.get("thread_id")
        if session_id is None:
            raise ValueError('Give KeeplineMiddleware a session_id, or the run {"configurable": {"thread_id": ...}}.')
        return self._thread(str(session_id)), self._settings | adapter_settings(configurable.get("keepline", {}))

    def _fitted(self, request: ModelRequest[Any]) -> Steps[tuple[ModelRequest[Any], Json]]:
        """The request to make, and a note for its reply."""
        thread, settings = self._current()
        messages, transient = _conversation_and_transient(request)
        prompts = [message for message in (request.system_message, *transient) if isinstance(message, SystemMessage)]
        documents = [
            {"id": "note", "text": message.text, "required": True}
            for message in transient
            if not isinstance(message, SystemMessage)
        ]
        settings = {"model": _model_name(request.model)} | settings
        schemas = _schemas(request)
        build = partial(
            thread.link.build, settings, system=replay.prompt_text(prompts), tools=schemas, documents=documents or None
        )

        digests = yield from _checked_digests(thread, messages, request.state["messages"])
        new = yield from _unstored(thread, settings, messages, digests)
        steps = replay.steps_to_replay(messages)
        try:
            context = yield from build(append=new, added_blocks=replay.reasoning(steps))
        except BudgetError:
            if len(steps) < 2:
                raise
            # Only the latest step is required.
            steps = steps[-1:]
            context = yield from build(append=new, added_blocks=replay.reasoning(steps))
        thread.newest, thread.digests = _last_id(messages), digests
        signed = "claude" in str(settings["model"]).lower() or "anthropic" in request.model._llm_type
        (first, *shown), note = replay.replay(context.messages, schemas, steps, signed=signed)
        system = replay.marked_system(first.content, prompts)
        return request.override(system_message=system, messages=replay.with_cache_mark(shown, messages)), note

    def _finish(self, messages: Sequence[AnyMessage]) -> Steps[Json | None]:
        thread, settings = self._current()
        digests = {message.id: [edits.digest(message)] for message in _after(thread.newest, messages)}
        if rest := (yield from _unstored(thread, settings, messages, digests)):
            yield from thread.link.append(settings, rest)
        # Another process may have stored what came before the reply, and the next model call checks that.
        ending = {message.id for message in messages[edits.latest_reply(messages) :]}
        thread.digests = {**{key: digests[key] for key in ending & digests.keys()}, **thread.digests}
        thread.newest = _last_id(messages)
        if self._prune and (start := replay.turn_start(messages)):
            return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), *messages[start:]]}
        return None

    def _tool(self, name: str, description: str, parameters: Json) -> BaseTool:
        def steps(arguments: Json) -> Steps[str]:
            return tools.answer(self._current()[0].link.id, name, arguments)

        def call(**arguments: Any) -> str:
            return run(self._transport, steps(arguments))

        async def call_async(**arguments: Any) -> str:
            return await run_async(self._transport, steps(arguments))

        return StructuredTool(
            name=name, description=description, args_schema=parameters, func=call, coroutine=call_async
        )


def _model_name(model: Any) -> str | None:
    names = (getattr(model, name, None) for name in ("model_name", "model", "model_id"))
    return next((name for name in names if name and isinstance(name, str)), None)


def _noted(response: ModelResponse[Any], note: Json) -> ModelResponse[Any]:
    for message in response.result:
        if isinstance(message, AIMessage) and message.tool_calls:
            message.response_metadata = message.response_metadata | note
    return response


def _checked_digests(
    thread: _Thread, messages: Sequence[AnyMessage], state: Sequence[AnyMessage]
) -> Steps[edits.Digests]:
    """The digests that the log has for the messages, or will have. Raises if a stored one has been edited."""
    try:
        stored = yield from edits.check(thread.link.id, messages, thread.digests)
    except edits.IgnoredEditError:
        # The caller may rewind the session before the next run.
        thread.newest, thread.digests = None, {}
        raise
    # Text that is added to a message for one request is stored with it, and the next request rightly lacks it.
    unedited = {message.id: message for message in state}
    return {
        message.id: stored.get(message.id)
        or sorted(set(map(edits.digest, (message, unedited.get(message.id, message)))))
        for message in messages
    }


def _unstored(
    thread: _Thread, settings: Json, messages: Sequence[AnyMessage], digests: edits.Digests
) -> Steps[list[Json]]:
    """The last batch of what the log may lack. Any batches before it are stored."""
    messages = _after(thread.newest, messages)
    if len(messages) > _FEW and (newest := (yield from tail(thread.link.id, 1))):
        messages = _after(newest[0].to_dict().get("id"), messages)
    new = _storable(messages, digests)
    while len(new) > _BATCH:
        yield from thread.link.append(settings, new[:_BATCH])
        del new[:_BATCH]
    return new


def _conversation_and_transient(request: ModelRequest[Any]) -> tuple[list[AnyMessage], list[AnyMessage]]:
    """The conversation, with any edits by other middleware, and the messages that only this request has."""
    added = {message.id: message for message in request.messages}
    if any(message.id not in added for message in request.state["messages"]):
        raise ValueError(
            "Another middleware took messages out of the request, but Keepline builds the context from the whole "
            "log and would show them. Remove that middleware; to shorten the history, set max_raw_turns."
        )
    messages = [added.pop(message.id, message) for message in request.state["messages"]]
    # The agent's answer to a malformed call joins the state only after this request.
    messages += [message for message in added.values() if isinstance(message, ToolMessage)]
    return messages, [message for message in added.values() if not isinstance(message, ToolMessage)]


def _last_id(messages: Sequence[AnyMessage]) -> str | None:
    return messages[-1].id if messages else None


def _after(message_id: str | None, messages: Sequence[AnyMessage]) -> Sequence[AnyMessage]:
    """All of the messages if none has the id."""
    for position in reversed(range(len(messages) if message_id else 0)):
        if messages[position].id == message_id:
            return messages[position + 1 :]
    return messages


def _storable(messages: Sequence[AnyMessage], digests: edits.Digests) -> list[Json]:
    stored = []
    for message in messages:
        converted = [_reply(message)] if isinstance(message, AIMessage) else convert_to_openai_messages([message])
        for position, item in enumerate(reversed(converted)):
            item["id"] = f"{message.id}-{position}" if position else message.id
            item.setdefault("metadata", {})[edits.METADATA_KEY] = digests.get(message.id)
        stored += converted
    return stored


def _reply(message: AIMessage) -> Json:
    """Text and calls, which any provider takes. Other blocks, such as reasoning, are kept as metadata."""
    item: Json = convert_to_openai_messages(message.model_copy(update={"content": str(message.text)}))
    for call in message.invalid_tool_calls:
        function = {"name": call["name"] or "unknown", "arguments": call["args"] or ""}
        item.setdefault("tool_calls", []).append({"id": call["id"] or "", "type": "function", "function": function})
    if not isinstance(message.content, str):
        item["metadata"] = {"content": message.content}
    return item


def _schemas(request: ModelRequest[Any]) -> list[Json]:
    """The tools, and the schemas of a structured response, which cost tokens in the same way."""
    schemas = [tool if isinstance(tool, dict) else convert_to_openai_tool(tool) for tool in request.tools]
    if request.response_format is not None:
        for spec in ToolStrategy(request.response_format.schema).schema_specs:
            schemas.append({"name": spec.name, "description": spec.description, "parameters": spec.json_schema})
    return schemas
