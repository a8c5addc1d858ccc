"""Keepline for the OpenAI Agents SDK. Install `keepline[openai-agents]`.

memory = KeeplineSession(client, "ticket-42", max_input_tokens=4000)
await Runner.run(agent, text, session=memory, run_config=memory.run_config())
"""

import asyncio
import inspect
import secrets
from dataclasses import replace
from functools import partial
from typing import Any, Unpack
from weakref import WeakKeyDictionary

import agents
from agents import Agent, FunctionTool, Handoff, RunConfig, RunContextWrapper, TResponseInputItem
from agents.memory import await_session_mutation
from agents.memory.session_settings import coerce_session_settings, resolve_session_limit
from agents.models import get_default_model
from agents.models.fake_id import FAKE_RESPONSES_ID
from agents.models.openai_responses import Converter
from agents.run_config import CallModelData, ModelInputData

from keepline import _calls as calls
from keepline import tools
from keepline._client import AsyncClient, Client
from keepline._errors import BudgetError, ConflictError, NotFoundError
from keepline._steps import Link, Steps, adapter_settings, read, run_async, tail
from keepline._types import Context, Json, SessionSettings

__all__ = ["KeeplineSession"]

# With `run_config()` the runner need not read the log. It asks for this odd limit and gets only the probe, which
# comes back unless the runner was given another session, or a wrapper such as `EncryptedSession` that drops it.
_PROBE_LIMIT = 1_999_999_973
_PROBE: Any = {"__enc__": 1, "v": 1, "kid": "keepline", "payload": "probe"}
_ALTERNATIVE = "Remove it, or pass only `session=`, and the SDK will apply it to the whole log."


class KeeplineSession:
    """The SDK's `Session`, kept in Keepline. It serves one run at a time, and is cheap to make for each.

    Alone it is a lossless log, which the runner reads whole. With `run_config()`, each model call gets a
    context that fits the budget instead. `settings` are those of `Client.session`, and `session_settings` the SDK's.
    """

    def __init__(
        self,
        client: Client | AsyncClient,
        session_id: str,
        *,
        session_settings: agents.SessionSettings | Json | None = None,
        **settings: Unpack[SessionSettings],
    ) -> None:
        if settings.get("profile") not in (None, "openai-responses"):
            raise TypeError("The SDK takes Responses items for every provider, so `profile` cannot be chosen.")
        self.session_id = session_id
        self.session_settings = None if session_settings is None else coerce_session_settings(session_settings)
        # What the latest model call was shown, with its report.
        self.context: Context | None = None
        self._transport = client._transport
        self._settings = adapter_settings(settings) | {"profile": "openai-responses"}
        self._link = Link(session_id)
        # An input guardrail can make the runner write while a context is being built.
        # An asyncio lock serves one event loop, and threads that each have their own may share a session.
        self._locks: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Lock] = WeakKeyDictionary()
        # A streamed run saves its input only after the first model call's filter. So the filter stores
        # what is `_unsaved`, which is then `_ahead` of the runner and must not be stored again.
        self._unsaved: list[Any] = []
        self._ahead: list[Any] = []
        # The agent whose step is under way: it has been given a context, and has saved nothing since.
        self._stepping: Agent[Any] | None = None
        # The last item that this object stored.
        self._newest: Any = None

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        if limit == _PROBE_LIMIT:
            return [_PROBE]
        limit = resolve_session_limit(limit, self.session_settings)
        if limit is not None and limit <= 0:
            return []
        return [_restored(stored.to_dict()) for stored in await self._run(tail(self.session_id, limit))]

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        await await_session_mutation(self._run(self._add(list(items))))

    async def pop_item(self) -> TResponseInputItem | None:
        popped: TResponseInputItem | None = await await_session_mutation(self._run(self._pop()))
        return popped

    async def clear_session(self) -> None:
        """Removes every item and what was learned from them. The session's settings stay."""
        await await_session_mutation(self._run(self._clear()))

    def run_config(self, base: RunConfig | None = None) -> RunConfig:
        """`base`, with Keepline building each model call's input. A filter in `base` is applied after that."""
        base = base or RunConfig()
        self._check(base)
        return replace(
            base,
            call_model_input_filter=partial(self._filter, base),
            session_input_callback=partial(self._begin, base),
            session_settings=agents.SessionSettings(limit=_PROBE_LIMIT),
        )

    def tools(self, *, max_chars: int = tools.DEFAULT_MAX_CHARS) -> list[agents.Tool]:
        """The tools of `keepline.tools`, bound to this session."""
        tools.checked_size(max_chars)

        def bound(name: str, description: str, parameters: Json) -> FunctionTool:
            async def invoke(_: Any, arguments: str) -> str:
                return await run_async(self._transport, tools.answer(self.session_id, name, arguments, max_chars))

            return FunctionTool(name, description, parameters, invoke, strict_json_schema=False)

        return [bound(**schema["function"]) for schema in tools.SCHEMAS]

    async def _run(self, steps: Steps[Any]) -> Any:
        async with self._locks.setdefault(asyncio.get_running_loop(), asyncio.Lock()):
            return await run_async(self._transport, steps)

    def _check(self, config: RunConfig) -> None:
        for name in ("session_input_callback", "handoff_input_filter", "nest_handoff_history"):
            if getattr(config, name):
                raise TypeError(f"Keepline chooses the history, so `{name}` would have no effect. {_ALTERNATIVE}")
        if any(resolve_session_limit(None, one.session_settings) is not None for one in (config, self)):
            raise TypeError(
                "Keepline chooses the history, so the `limit` of SessionSettings would have no effect. "
                f"{_ALTERNATIVE} `max_raw_turns` caps the turns that Keepline sends whole."
            )

    def _begin(
        self, base: RunConfig, history: list[TResponseInputItem], new: list[TResponseInputItem]
    ) -> list[TResponseInputItem]:
        self._check(base)
        if history != [_PROBE]:
            raise TypeError(
                "`run_config()` needs `session=` to be the KeeplineSession itself, not another or a wrapper such as "
                "EncryptedSession, and needs its own `session_settings` left as they are."
            )
        self._unsaved, self._ahead, self._stepping = list(new), [], None
        return new

    def _add(self, items: list[Any]) -> Steps[None]:
        while items and self._ahead and _same(items[0], self._ahead[0]):
            del items[0], self._ahead[0]
        if items:
            self._unsaved, self._ahead, self._stepping, self._newest = [], [], None, None
            yield from self._link.append(self._settings, _storable(items))
            self._newest = items[-1]

    def _pop(self) -> Steps[Any]:
        self._ahead, self._stepping, self._newest = [], None, None
        while True:
            try:
                session = yield calls.info(self.session_id)
                if not session.last_seq:
                    return None
                found = yield from read(self.session_id, session.last_seq, session.last_seq)
                yield calls.rewind(self.session_id, session.last_seq - 1, expected_revision=session.revision)
            except NotFoundError:
                return None
            except ConflictError:
                continue
            return _restored(found[0].to_dict())

    def _clear(self) -> Steps[None]:
        self._ahead, self._stepping, self._newest = [], None, None
        try:
            yield calls.rewind(self.session_id, 0)
        except NotFoundError:
            return

    async def _filter(self, base: RunConfig, data: CallModelData[Any]) -> ModelInputData:
        if await self._owns(data):
            model = base.model or data.agent.model or get_default_model()
            name = model if isinstance(model, str) else getattr(model, "model", None)
            settings = {"model": name if isinstance(name, str) else None} | self._settings
            schemas = await _schemas(data, await _handoffs(data))
            steps = self._build(settings, data.model_data.instructions or "", schemas)
            self.context = context = await await_session_mutation(self._run(steps))
            self._stepping = data.agent
            system, *items = context.messages
            items = list(map(_restored, items))
            if base.reasoning_item_id_policy == "omit":
                items = [_without_id(item) if item.get("type") == "reasoning" else item for item in items]
            data = replace(data, model_data=ModelInputData(items, system["content"]))
        if base.call_model_input_filter is None:
            return data.model_data
        filtered = base.call_model_input_filter(data)
        return filtered if isinstance(filtered, ModelInputData) else await filtered

    async def _owns(self, data: CallModelData[Any]) -> bool:
        """An agent that is used as a tool inherits the run's config, but its conversation is not the session's."""
        if self._unsaved:
            return True
        if self._stepping:
            return data.agent is self._stepping
        if not data.model_data.input or (self._newest is not None and _leads_to(self._newest, data)):
            return True
        # A paused run may have been resumed in another process, or this may be a resumed inner agent.
        return any(_leads_to(item, data) for item in await self.get_items(1))

    def _build(self, settings: Json, system: str, schemas: list[Any]) -> Steps[Context]:
        new, self._unsaved = self._unsaved, []
        try:
            context = yield from self._link.build(settings, append=_storable(new), system=system, tools=schemas)
        except BudgetError as error:
            self._ahead += new if error.stored else []
            raise
        self._ahead += new
        return context


def _leads_to(newest: Any, data: CallModelData[Any]) -> bool:
    """Whether a model call continues a log that ends in `newest`."""
    return any(_same(newest, item) for item in reversed(data.model_data.input))


def _same(one: Any, other: Any) -> bool:
    """The runner adds and strips bookkeeping keys between the items that it saves and those that it sends."""
    return all(one.get(key) == other.get(key) for key in ("type", "role", "call_id", "content", "output"))


async def _handoffs(data: CallModelData[Any]) -> list[Handoff[Any, Any]]:
    """Those that the model is offered. Signed reasoning depends on the tools, so a disabled one must not count."""
    offered = []
    for item in data.agent.handoffs:
        handoff = item if isinstance(item, Handoff) else agents.handoff(item)
        if handoff.input_filter or handoff.nest_handoff_history:
            name = "input_filter" if handoff.input_filter else "nest_handoff_history"
            raise TypeError(
                f"Keepline builds every agent's context from the whole log, so the `{name}` of the handoff to "
                f"{handoff.agent_name} would hide nothing. {_ALTERNATIVE}"
            )
        check = handoff.is_enabled
        enabled = check(RunContextWrapper(data.context), data.agent) if callable(check) else check
        if inspect.isawaitable(enabled):
            enabled = await enabled
        if enabled:
            offered.append(handoff)
    return offered


async def _schemas(data: CallModelData[Any], handoffs: list[Handoff[Any, Any]]) -> list[Any]:
    """Everything besides messages that the request spends tokens on."""
    agent = data.agent
    enabled = await agent.get_all_tools(RunContextWrapper(data.context))
    schemas: list[Any] = list(Converter.convert_tools(enabled, handoffs, allow_opaque_tool_search_surface=True).tools)
    if (output := agent.output_type) not in (None, str):
        schema = output if isinstance(output, agents.AgentOutputSchemaBase) else agents.AgentOutputSchema(output)
        if not schema.is_plain_text():
            schemas.append({"type": "function", "name": "final_output", "parameters": schema.json_schema()})
    return schemas


def _storable(items: list[Any]) -> list[Any]:
    """Models other than OpenAI's give every item one placeholder id, and a context drops repeated ids."""
    if any("__enc__" in item for item in items):
        raise TypeError("Keepline has to read the messages, so EncryptedSession cannot wrap it. Encrypt the database.")
    return [
        {**item, "id": FAKE_RESPONSES_ID + secrets.token_hex(8)} if item.get("id") == FAKE_RESPONSES_ID else item
        for item in items
    ]


def _without_id(item: Json) -> Json:
    return {key: value for key, value in item.items() if key != "id"}


def _restored(item: Json) -> Any:
    return item | {"id": FAKE_RESPONSES_ID} if str(item.get("id")).startswith(FAKE_RESPONSES_ID) else item
