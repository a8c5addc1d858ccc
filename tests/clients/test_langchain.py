import json

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    ClearToolUsesEdit,
    ContextEditingMiddleware,
    HumanInTheLoopMiddleware,
    PIIMiddleware,
    SummarizationMiddleware,
    wrap_model_call,
)
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic import BaseModel

from keepline import BudgetError
from keepline.langchain import KeeplineMiddleware
from tests.clients import shop
from tests.clients.shop import in_order, sent, tokens
from tests.support.responses import function_call


@pytest.fixture
def make(model, client):
    def make(*outer, using=client, checkpointer=None, responses=False, response_format=None, **options):
        return create_agent(
            ChatOpenAI(model="gpt-4o", base_url=model.url, max_retries=0, use_responses_api=responses),
            [shop.stock],
            system_prompt=shop.INSTRUCTIONS,
            middleware=[*outer, KeeplineMiddleware(using, max_input_tokens=shop.BUDGET, **options)],
            checkpointer=checkpointer,
            response_format=response_format,
        )

    return make


@pytest.fixture
def thread(name):
    return {"configurable": {"thread_id": name}}


@pytest.fixture
def log(client, name):
    return lambda: [stored.to_dict() for stored in client.get_session(name).messages()]


def roles(messages):
    return [message.get("role") or message["type"] for message in messages]


@shop.short_and_long
async def test_every_turn_fits_and_the_first_is_kept(make, model, thread, log, turns):
    agent = make(checkpointer=InMemorySaver(), prune=True)
    for turn in range(1, turns + 1):
        given = {"messages": [shop.question(turn)]}
        state = await agent.ainvoke(given, thread) if turn % 3 == 0 else agent.invoke(given, thread)
    assert len(model.requests) == turns * 1.25
    assert shop.BUDGET / 2 < max(map(tokens, model.requests)) <= shop.BUDGET
    assert all(sent(request)[0]["content"].startswith(shop.INSTRUCTIONS) for request in model.requests)
    assert shop.ORDER in json.dumps(model.requests[-1])
    assert {"role": "user", "content": shop.question(1)} not in sent(model.requests[-1])
    assert len(log()) == turns * 2.5
    assert [item["content"] for item in log() if item["role"] == "user"] == list(
        map(shop.question, range(1, turns + 1))
    )
    assert [message.type for message in state["messages"]] == ["human", "ai", "tool", "ai"]


@pytest.mark.parametrize("checkpointer", [None, InMemorySaver()], ids=["stateless", "checkpointed"])
async def test_a_turn_is_two_calls_with_one_message_each(make, model, thread, async_client, monkeypatch, checkpointer):
    agent = make(using=async_client, checkpointer=checkpointer)
    await agent.ainvoke({"messages": ["OK"]}, thread)
    made = shop.spy(async_client, monkeypatch)
    async for _ in agent.astream({"messages": ["OK"]}, thread, stream_mode="messages"):
        pass
    assert [(method, roles(json.loads(request.append.messages_json))) for method, request in made] == [
        ("BuildContext", ["user"]),
        ("AppendMessages", ["assistant"]),
    ]
    assert roles(sent(model.requests[-1])) == ["system", "user", "assistant", "user"]


def test_an_old_thread_is_adopted_and_a_new_process_sends_only_what_is_new(make, thread, log, client, monkeypatch):
    saver = InMemorySaver()
    history = [message for n in range(600) for message in (HumanMessage(f"q{n}"), AIMessage(f"a{n}"))]
    make(checkpointer=saver).invoke({"messages": [*history, "One."]}, thread)
    made = shop.spy(client, monkeypatch)
    make(checkpointer=saver).invoke({"messages": ["Two."]}, thread)
    assert sum(len(json.loads(r.append.messages_json)) for _, r in made if hasattr(r, "append")) == 2
    assert [item["content"] for item in log()[:1200]] == [message.content for message in history]
    assert len(log()) == 1204


def test_two_processes_take_turns(make, model, thread, log):
    saver = InMemorySaver()
    agents = [make(checkpointer=saver), make(checkpointer=saver)]
    for turn in range(12):
        agents[turn % 2].invoke({"messages": ["OK"]}, thread)
    assert roles(log()) == ["user", "assistant"] * 12


def test_the_session_is_fixed_or_the_thread(make, client, name, log):
    make(session_id=name).invoke({"messages": ["Hi."]})
    assert roles(log()) == ["user", "assistant"]
    agent = make()
    with pytest.raises(ValueError, match="thread_id"):
        agent.invoke({"messages": ["Hi."]})
    for person in ("a", "b"):
        agent.invoke(
            {"messages": ["Hi."]}, {"configurable": {"thread_id": name + person, "keepline": {"user_id": person}}}
        )
        info = client.get_session(name + person).info()
        assert (info.user_id, info.last_seq, info.settings.model) == (person, 2, "gpt-4o")


def test_a_call_is_stored_as_the_reviewer_left_it(make, model, thread, log):
    agent = make(HumanInTheLoopMiddleware({"stock": True}), checkpointer=InMemorySaver())
    agent.invoke({"messages": [shop.question(4)]}, thread)
    edit = {"type": "edit", "edited_action": {"name": "stock", "args": {"item": "desk"}}}
    state = agent.invoke(Command(resume={"decisions": [edit]}), thread)
    assert [item["id"] for item in log()] == [message.id for message in state["messages"]]
    assert json.loads(log()[1]["tool_calls"][0]["function"]["arguments"]) == state["messages"][1].tool_calls[0]["args"]
    assert "desk" in sent(model.requests[-1])[-1]["content"]


def test_what_other_middleware_adds_is_shown_but_not_stored(make, model, thread, log):
    @wrap_model_call
    def add(request, handler):
        extra = [SystemMessage("Answer in French."), HumanMessage("The sale ends on Friday.")]
        return handler(request.override(messages=[*request.messages, *extra]))

    make(add).invoke({"messages": ["Hi."]}, thread)
    assert "Answer in French." in sent(model.requests[0])[0]["content"]
    assert "The sale ends on Friday." in json.dumps(sent(model.requests[0])[1:])
    assert roles(log()) == ["user", "assistant"]


def test_a_malformed_call_is_answered_once(make, model, thread, log):
    model.script = in_order(function_call("stock") | {"arguments": "{oops"}, "Sorry.", "Fine.", "Bye.")
    agent = make(checkpointer=InMemorySaver())
    agent.invoke({"messages": ["Stock?"]}, thread)
    state = agent.invoke({"messages": ["Well?"]}, thread)
    agent.invoke({"messages": ["Thanks."]}, thread)
    assert roles(log()).count("tool") == 1
    assert {item["id"] for item in log()} > {message.id for message in state["messages"]}
    assert roles(sent(model.requests[-1]))[:4] == ["system", "user", "assistant", "tool"]
    assert "outcome is unknown" not in json.dumps(model.requests)


def test_reasoning_goes_back_with_the_call_of_this_turn(make, model, thread, log):
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
    model.script = in_order([reasoning, function_call("stock", item="a")], "Plenty.", "Bye.")
    agent = make(responses=True)
    agent.invoke({"messages": ["Stock?"]}, thread)
    assert roles(sent(model.requests[-1])) == ["system", "user", "reasoning", "function_call", "function_call_output"]
    agent.invoke({"messages": ["Thanks."]}, thread)
    assert "Plenty." in json.dumps(model.requests[-1]) and "sealed" not in json.dumps(model.requests[-1])
    assert "sealed" in json.dumps(log()[1]["metadata"])


def test_reasoning_that_goes_back_is_counted(make, model, thread):
    """Each step's reasoning is a quarter of the budget, so a loop of twelve cannot send it all."""
    summary = [{"type": "summary_text", "text": "I should look at another shelf. " * 70}]
    steps = [
        [{"type": "reasoning", "id": f"rs_{n}", "summary": summary}, function_call("stock", item=str(n))]
        for n in range(12)
    ]
    model.script = in_order(*steps, "Plenty.")
    make(responses=True).invoke({"messages": ["Stock?"]}, thread)
    thoughts = [[item for item in sent(request) if item.get("type") == "reasoning"] for request in model.requests]
    assert [found[-1]["id"] for found in thoughts[1:]] == [f"rs_{n}" for n in range(12)]
    assert max(map(len, thoughts)) > 1
    assert max(tokens({"instructions": ""} | request) for request in model.requests) <= shop.BUDGET


def test_middleware_that_hides_messages_is_refused(make, model, thread):
    @wrap_model_call
    def hide(request, handler):
        return handler(request.override(messages=request.messages[-1:]))

    with pytest.raises(ValueError, match="took messages out"):
        make(hide).invoke({"messages": ["A private note.", "Hi."]}, thread)
    assert not model.requests


warm_and_cold = pytest.mark.parametrize("same_process", [True, False], ids=["warm", "cold"])


@warm_and_cold
def test_clearing_a_stored_result_is_refused(make, model, thread, same_process):
    saver, clearing = InMemorySaver(), ContextEditingMiddleware(edits=[ClearToolUsesEdit(trigger=0, keep=1)])
    agent = make(clearing, checkpointer=saver)
    agent.invoke({"messages": [shop.question(4)]}, thread)
    with pytest.raises(ValueError, match=r"edited after Keepline stored it as seq 3.*max_tool_result_tokens"):
        (agent if same_process else make(clearing, checkpointer=saver)).invoke({"messages": [shop.question(8)]}, thread)
    assert len(model.requests) == 3


@warm_and_cold
@pytest.mark.parametrize("remedy", ["rewind", "erase_message"])
def test_an_edit_to_the_state_is_refused_until_the_old_text_has_gone(
    make, model, thread, client, name, same_process, remedy
):
    saver = InMemorySaver()
    agent = make(checkpointer=saver)
    first = agent.invoke({"messages": ["I live in Oslo."]}, thread)["messages"][0]
    agent.update_state(thread, {"messages": [HumanMessage("I live in Bergen.", id=first.id)]})
    agent = agent if same_process else make(checkpointer=saver)
    with pytest.raises(ValueError, match=r"erase_message\(1\) or rewind\(0\)"):
        agent.invoke({"messages": ["Where do I live?"]}, thread)
    getattr(client.get_session(name), remedy)(0 if remedy == "rewind" else 1)
    agent.invoke({"messages": ["Well?"]}, thread)
    shown = json.dumps(model.requests[-1])
    assert "Oslo" not in shown and ("Bergen" in shown) == (remedy == "rewind")


@warm_and_cold
def test_edits_to_new_messages_are_honoured(make, model, thread, same_process):
    @wrap_model_call
    def remind(request, handler):
        *earlier, last = request.messages
        block = {"type": "text", "text": f"{last.text} Be brief.", "cache_control": {"type": "ephemeral"}}
        return handler(request.override(messages=[*earlier, last.model_copy(update={"content": [block]})]))

    saver, outer = InMemorySaver(), [PIIMiddleware("email"), remind]
    agent = make(*outer, checkpointer=saver)
    for text in ("I am ana@example.com", "Thanks.", "Bye."):
        agent = agent if same_process else make(*outer, checkpointer=saver)
        agent.invoke({"messages": [text]}, thread)
        assert "ana@" not in json.dumps(model.requests[-1])
        assert "Be brief." in json.dumps(sent(model.requests[-1])[-1])


def test_a_summary_in_place_of_stored_messages_is_refused(make, model, thread, log):
    writer = ChatOpenAI(model="gpt-4o", base_url=model.url)
    summarising = SummarizationMiddleware(writer, trigger=("messages", 3), keep=("messages", 1))
    agent = make(summarising, checkpointer=InMemorySaver())
    agent.invoke({"messages": ["One."]}, thread)
    with pytest.raises(ValueError, match="SummarizationMiddleware"):
        agent.invoke({"messages": ["Two."]}, thread)
    assert roles(log()) == ["user", "assistant"]


def test_a_picture_reaches_the_model(make, model, thread):
    picture = {"type": "image", "url": "https://example.com/desk.png"}
    make().invoke({"messages": [HumanMessage([{"type": "text", "text": "This one."}, picture])]}, thread)
    assert sent(model.requests[0])[-1]["content"][1] == {"type": "image_url", "image_url": {"url": picture["url"]}}


class Answer(BaseModel):
    text: str


@pytest.mark.parametrize("strategy", [ToolStrategy(Answer), Answer], ids=["tool", "native"])
def test_a_structured_response_is_counted(make, model, thread, client, monkeypatch, strategy):
    made = shop.spy(client, monkeypatch)
    model.script = in_order('{"text": "Hi."}' if strategy is Answer else function_call("Answer", text="Hi."))
    assert make(response_format=strategy).invoke({"messages": ["Hi."]}, thread)["structured_response"].text == "Hi."
    assert shop.counted_tools(made) == [["stock", "Answer"]]


async def test_the_model_can_read_its_history(make, model, thread):
    model.script = in_order(
        "Noted.", *[function_call("read_turn", turn=1), "Found it."], function_call("read_turn"), "?"
    )
    agent = make(memory_tools=True)
    agent.invoke({"messages": [shop.question(1)]}, thread)
    agent.invoke({"messages": ["What did I say?"]}, thread)
    assert shop.question(1) in sent(model.requests[-1])[-1]["content"]
    await agent.ainvoke({"messages": ["And before?"]}, thread)
    assert "missing required field `turn`" in sent(model.requests[-1])[-1]["content"]


def test_what_cannot_fit_fails_before_the_model(make, model, thread):
    with pytest.raises(BudgetError):
        make().invoke({"messages": ["word " * 3000]}, thread)
    assert not model.requests


async def test_a_blocking_run_names_the_client_that_it_needs(make, thread, async_client):
    with pytest.raises(TypeError, match=r"keepline\.Client"):
        make(using=async_client).invoke({"messages": ["Hi."]}, thread)
