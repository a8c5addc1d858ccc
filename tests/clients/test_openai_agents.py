import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import agents
import pytest
from agents import Agent, RunConfig, Runner, RunState, function_tool
from agents.extensions.handoff_filters import remove_all_tools
from agents.extensions.memory import EncryptedSession
from openai import AsyncOpenAI
from pydantic import BaseModel

from keepline import BudgetError
from keepline.openai_agents import KeeplineSession
from tests.clients import shop
from tests.clients.shop import in_order, sent, tokens
from tests.support.responses import function_call

agents.set_tracing_disabled(True)
both_ways = pytest.mark.parametrize("streamed", [False, True], ids=["plain", "streamed"])


@pytest.fixture
async def llm(model):
    async with AsyncOpenAI(base_url=model.url, max_retries=0) as llm:
        yield llm


@pytest.fixture
def agent(llm):
    tools = [function_tool(shop.stock)]
    return Agent("clerk", instructions=shop.INSTRUCTIONS, tools=tools, model=agents.OpenAIResponsesModel("gpt-4o", llm))


@pytest.fixture
def memory(async_client, name):
    return KeeplineSession(async_client, name, max_input_tokens=shop.BUDGET)


async def ask(agent, text, memory, streamed=False, config=None):
    return await run(agent, text, streamed, session=memory, run_config=memory.run_config(config))


async def run(agent, text, streamed, **options):
    if not streamed:
        return await Runner.run(agent, text, **options)
    result = Runner.run_streamed(agent, text, **options)
    async for _ in result.stream_events():
        pass
    return result


def outline(items):
    return [item.get("role") or item["type"] for item in items]


@shop.short_and_long
async def test_every_turn_fits_and_the_first_is_kept(agent, memory, model, turns):
    for turn in range(1, turns + 1):
        await ask(agent, shop.question(turn), memory, streamed=turn % 3 == 0)
    assert len(model.requests) == turns * 1.25
    assert shop.BUDGET / 2 < max(map(tokens, model.requests)) <= shop.BUDGET
    assert all(request["instructions"].startswith(shop.INSTRUCTIONS) for request in model.requests)
    assert shop.ORDER in json.dumps(model.requests[-1])
    assert memory.context.report.window_start_seq > 2
    assert memory.context.report.tokens.tools > 0
    items = await memory.get_items()
    assert len(items) == turns * 2.5
    assert [item["content"] for item in items if item.get("role") == "user"] == list(
        map(shop.question, range(1, turns + 1))
    )


@both_ways
async def test_a_turn_is_three_calls_at_most_and_never_reads_the_log(
    agent, memory, async_client, monkeypatch, streamed
):
    await ask(agent, "Hello.", memory, streamed)
    made = shop.spy(async_client, monkeypatch)
    await ask(agent, "Hello.", memory, streamed)
    assert [method for method, _ in made] == ["AppendMessages", "BuildContext", "AppendMessages"][streamed:]
    assert outline(await memory.get_items()) == ["user", "assistant"] * 2


@both_ways
async def test_the_log_is_what_the_sdk_would_keep(agent, memory, model, streamed):
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
    answers = [[reasoning, function_call("stock", item="a"), function_call("stock", item="b")], "Plenty."]
    model.script = in_order(*answers)
    result = await ask(
        agent, [{"role": "user", "content": "Hi\0"}, {"role": "user", "content": "Hi\0"}], memory, streamed
    )
    assert await memory.get_items() == result.to_input_list()
    assert sent(model.requests[-1]) == result.to_input_list()[:-1]


async def test_the_session_protocol(client, name):
    memory = KeeplineSession(client, name, user_id=name)
    assert isinstance(memory, agents.Session)
    await memory.clear_session()
    assert (await memory.get_items(), await memory.pop_item()) == ([], None)

    items = [{"role": "user", "content": str(n)} for n in range(1005)]
    await memory.add_items(items)
    assert await memory.get_items() == items
    assert [await memory.get_items(limit) for limit in (2, 0, -1, 9999)] == [items[-2:], [], [], items]
    popped = await asyncio.gather(*(KeeplineSession(client, name).pop_item() for _ in range(4)))
    assert sorted(item["content"] for item in popped) == ["1001", "1002", "1003", "1004"]
    await memory.clear_session()
    assert (await memory.get_items(), await memory.pop_item()) == ([], None)
    assert client.get_session(name).info().user_id == name


def test_threads_with_their_own_loops_share_a_session(client, name):
    memory = KeeplineSession(client, name)
    items = [{"role": "user", "content": str(n)} for n in range(8)]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda item: asyncio.run(memory.add_items([item])), items))
    assert sorted(asyncio.run(memory.get_items()), key=str) == items


async def test_without_the_config_the_runner_reads_the_whole_log(agent, memory, model):
    for text in ("One.", "Two."):
        await Runner.run(agent, text, session=memory)
    assert outline(sent(model.requests[-1])) == ["user", "assistant", "user"]


@both_ways
async def test_placeholder_ids_survive_with_a_chat_completions_model(agent, llm, memory, model, streamed):
    agent.model = agents.OpenAIChatCompletionsModel("gpt-4o", llm)
    for turn in (3, 4, 8):
        await ask(agent, shop.question(turn), memory, streamed)
    step = ["user", "assistant", "tool"]
    assert outline(sent(model.requests[-1])) == ["system", "user", "assistant", *step, "assistant", *step]
    assert {item["id"] for item in await memory.get_items() if "id" in item} == {"__fake_id__"}


async def test_reasoning_items_that_share_the_placeholder_id_are_all_shown(agent, memory):
    for n in (1, 2):
        thought = {"type": "reasoning", "id": "__fake_id__", "summary": [{"type": "summary_text", "text": str(n)}]}
        call = function_call("stock") | {"id": "__fake_id__"}
        output = {"type": "function_call_output", "call_id": call["call_id"], "output": "3"}
        await memory.add_items([{"role": "user", "content": "Stock?"}, thought, call, output])
    shown = []
    await ask(
        agent, "Well?", memory, config=RunConfig(call_model_input_filter=lambda d: shown.append(d) or d.model_data)
    )
    assert [item["id"] for item in shown[0].model_data.input if item.get("type") == "reasoning"] == ["__fake_id__"] * 2


@both_ways
async def test_a_handoff_changes_the_pins(agent, memory, model, async_client, streamed, monkeypatch):
    billing = agent.clone(name="billing", instructions="You handle invoices.", tools=[])
    agent.handoffs = [billing, agents.handoff(agent.clone(name="legal"), is_enabled=lambda *_: False)]
    model.script = in_order("Hello.", function_call("transfer_to_billing"), "Invoice sent.", "Bye.")
    made = shop.spy(async_client, monkeypatch)
    await ask(agent, shop.question(1), memory, streamed)
    assert shop.counted_tools(made)[-1] == ["stock", "transfer_to_billing"]

    await ask(agent, "My invoice, please.", memory, streamed)
    assert model.requests[-1]["instructions"].startswith("You handle invoices.")
    assert shop.INSTRUCTIONS not in json.dumps(model.requests[-1])
    assert shop.ORDER in json.dumps(model.requests[-1])
    assert memory.context.report.tokens.tools == 0
    await ask(agent, "Thanks.", memory, streamed)
    assert model.requests[-1]["instructions"].startswith(shop.INSTRUCTIONS)


@both_ways
@pytest.mark.parametrize(
    "hiding", [{"input_filter": remove_all_tools}, {"nest_handoff_history": True}], ids=["filter", "nest"]
)
async def test_a_handoff_that_would_hide_nothing_is_refused(agent, memory, model, streamed, hiding):
    agent.handoffs = [agents.handoff(agent.clone(name="billing"), **hiding)]
    with pytest.raises(TypeError, match=f"`{next(iter(hiding))}` of the handoff to billing"):
        await ask(agent, "My invoice, please.", memory, streamed)
    assert not model.requests


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ({"handoff_input_filter": remove_all_tools}, "handoff_input_filter"),
        ({"nest_handoff_history": True}, "nest_handoff_history"),
        ({"session_input_callback": lambda history, new: new}, "session_input_callback"),
        ({"session_settings": agents.SessionSettings(limit=2)}, "limit"),
    ],
)
def test_a_config_that_chooses_the_history_is_refused(client, name, setting, named):
    with pytest.raises(TypeError, match=named):
        KeeplineSession(client, name).run_config(RunConfig(**setting))


async def test_a_limit_works_as_in_the_sdks_session_and_is_refused_with_the_config(agent, model, client, name):
    ours = KeeplineSession(client, name, session_settings={"limit": 2})
    for session in (ours, agents.SQLiteSession(name, session_settings={"limit": 2})):
        for text in ("One.", "Two.", "Three."):
            await Runner.run(agent, text, session=session)
        assert [item["content"] for item in sent(model.requests[-1]) if item["role"] == "user"] == ["Two.", "Three."]
    with pytest.raises(TypeError, match="limit"):
        ours.run_config()


@both_ways
@pytest.mark.parametrize("fitted", [False, True])
async def test_an_encrypted_session_is_refused_with_nothing_stored(agent, memory, model, streamed, fitted):
    wrapped = EncryptedSession(memory.session_id, memory, "a passphrase")
    with pytest.raises(TypeError, match="EncryptedSession"):
        await run(
            agent, "A private matter.", streamed, session=wrapped, run_config=memory.run_config() if fitted else None
        )
    assert not model.requests and not await memory.get_items()


@both_ways
@pytest.mark.parametrize("stage", ["before", "parallel", "output"])
async def test_a_stopped_run_leaves_what_the_sdks_session_would(agent, memory, streamed, stage):
    def trip(*_):
        return agents.GuardrailFunctionOutput(None, True)

    if stage == "output":
        agent.output_guardrails = [agents.OutputGuardrail(trip)]
    else:
        agent.input_guardrails = [agents.InputGuardrail(trip, run_in_parallel=stage == "parallel")]
    theirs = agents.SQLiteSession("theirs")
    for options in ({"session": memory, "run_config": memory.run_config()}, {"session": theirs}):
        with pytest.raises((agents.InputGuardrailTripwireTriggered, agents.OutputGuardrailTripwireTriggered)):
            await run(agent, "Stop me.", streamed, **options)
    assert await memory.get_items() == await theirs.get_items() == [{"role": "user", "content": "Stop me."}]


async def test_ids_of_stored_reasoning_are_omitted_if_the_config_says_so(agent, memory, model):
    model.script = in_order([{"type": "reasoning", "id": "rs_1", "summary": []}, "Hello."], "Bye.")
    await ask(agent, "Hi.", memory)
    await ask(agent, "Bye.", memory, config=RunConfig(reasoning_item_id_policy="omit"))
    assert {"type": "reasoning", "summary": []} in sent(model.requests[-1])


@both_ways
async def test_an_agent_used_as_a_tool_keeps_its_own_conversation(agent, memory, model, streamed):
    inner = agent.clone(name="translator", instructions="Translate.")
    agent.tools = [inner.as_tool("translate", "Translates.")]
    model.script = in_order(
        "Hi.", function_call("translate", input="Chair"), function_call("stock", item="a"), "椅子", "椅子"
    )
    await ask(agent, shop.question(1), memory, streamed)
    await ask(agent, "Chair", memory, streamed)
    for request in model.requests[2:4]:
        assert request["instructions"] == "Translate."
        assert shop.ORDER not in json.dumps(request)
    assert shop.ORDER in json.dumps(model.requests[-1])
    assert len(await memory.get_items()) == 6


@both_ways
@pytest.mark.parametrize("guarded", [False, True])
async def test_a_run_resumes_elsewhere_after_an_approval(agent, memory, model, async_client, streamed, guarded):
    agent.tools = [function_tool(shop.stock, needs_approval=True)]
    if guarded:
        # The runner then holds back the paused step instead of saving it.
        agent.output_guardrails = [agents.output_guardrail(lambda *_: agents.GuardrailFunctionOutput(None, False))]
        agent.tool_use_behavior = {"stop_at_tool_names": ["none"]}
    await ask(agent, shop.question(1), memory, streamed)
    paused = await ask(agent, shop.question(4), memory, streamed)
    state = await RunState.from_string(agent, paused.to_state().to_string())
    state.approve(state.get_interruptions()[0])

    await ask(agent, state, KeeplineSession(async_client, memory.session_id), streamed)
    whole = ["user", "assistant", "user", "function_call", "function_call_output"]
    assert outline(sent(model.requests[-1])) == whole
    assert outline(await memory.get_items()) == [*whole, "assistant"]


@both_ways
async def test_a_tripped_guardrail_stores_the_input_once(agent, memory, streamed):
    await ask(agent, "OK", memory, streamed)
    trip = agents.input_guardrail(lambda *_: agents.GuardrailFunctionOutput(None, True))
    with pytest.raises(agents.InputGuardrailTripwireTriggered):
        await ask(agent.clone(input_guardrails=[trip]), "OK", memory, streamed)
    await ask(agent, "OK", memory, streamed)
    assert outline(await memory.get_items()) == ["user", "assistant", "user", "user", "assistant"]


@both_ways
async def test_what_cannot_fit_fails_before_the_model(agent, memory, model, streamed):
    with pytest.raises(BudgetError):
        await ask(agent, "word " * 3000, memory, streamed)
    assert not model.requests
    assert outline(await memory.get_items()) == ["user"]


async def test_another_writer_cannot_leave_its_prompt_in_place(agent, memory, model, client):
    await ask(agent, "Hello.", memory)
    client.session(memory.session_id, system="Another agent's prompt.")
    await ask(agent, "Hello.", memory)
    assert model.requests[-1]["instructions"].startswith(shop.INSTRUCTIONS)
    client.get_session(memory.session_id).delete()
    await ask(agent, "Hello.", memory, streamed=True)
    assert (len(sent(model.requests[-1])), memory.context.report.budget) == (1, shop.BUDGET)


async def test_an_output_schema_counts_and_the_callers_filter_runs_last(agent, memory, model):
    class Answer(BaseModel):
        text: str

    async def shout(data):
        return replace(data.model_data, instructions=data.model_data.instructions.upper())

    model.script = in_order('{"text": "Hi."}')
    await ask(agent.clone(tools=[], output_type=Answer), "Hi.", memory, config=RunConfig(call_model_input_filter=shout))
    assert memory.context.report.tokens.tools > 0
    assert model.requests[0]["instructions"] == memory.context.messages[0]["content"].upper()


async def test_the_model_can_read_its_history(agent, memory, model):
    agent.tools = memory.tools()
    model.script = in_order("Noted.", function_call("read_turn", turn=1), "Found it.")
    await ask(agent, shop.question(1), memory)
    await ask(agent, "What did I say?", memory)
    assert shop.question(1) in sent(model.requests[-1])[-1]["output"]


def test_settings_that_belong_to_the_agent_are_refused(client, name):
    with pytest.raises(TypeError, match="system"):
        KeeplineSession(client, name, system="Be brief.")
    with pytest.raises(TypeError, match="no setting max_tokens"):
        KeeplineSession(client, name, max_tokens=10)
    with pytest.raises(TypeError, match="profile"):
        KeeplineSession(client, name, profile="anthropic")


def test_answers_too_small_to_hold_a_page_are_refused(client, name):
    with pytest.raises(ValueError, match="at least 500"):
        KeeplineSession(client, name).tools(max_chars=100)
