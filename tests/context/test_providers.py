"""What came from an API goes back to it, is counted, and is reported when another provider cannot take it."""

import json
import random

import pytest

from keepline_service.context.profiles import PROFILES
from keepline_service.errors import BudgetError
from keepline_service.formats import parse, read_tool
from keepline_service.memory.stand_in import stand_in
from keepline_service.model import Settings
from tests.context.test_promises import Conversation
from tests.support import providers, sdk_types, talk
from tests.support.sdk_types import examples
from tests.support.talk import assistant, call, result, user

CLAUDE = "claude-sonnet-5"
SEARCH = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "tides"}}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []}
PROGRAM = {"type": "program", "id": "pg_1", "call_id": "p1", "code": "run()", "fingerprint": "f"}
PROGRAM_OUTPUT = {"type": "program_output", "id": "po_1", "call_id": "p1", "result": "7", "status": "completed"}


def build(*messages, tools=(), max_input_tokens=200_000, **settings):
    conversation = Conversation(Settings(tools=[*map(read_tool, tools)], max_input_tokens=max_input_tokens, **settings))
    for message in messages:
        conversation.append(message)
    return conversation.build(random.Random(0))


def sent(*messages, **settings):
    body = build(*messages, **settings).body
    return body["messages"] if "system" in body else (body.get("messages") or body["input"])[1:]


def left_out(context):
    return [one for one in context.report.omissions if one.subject == "provider_content"]


def text(words, **more):
    return {"type": "text", "text": words, **more}


def use(call_id, **more):
    return {"type": "tool_use", "id": call_id, "name": "lookup", "input": {}, **more}


def answer(call_id, content="ok", **more):
    return {"type": "tool_result", "tool_use_id": call_id, "content": content, **more}


def thinking(signature):
    return {"type": "thinking", "thinking": "Check the order.", "signature": signature}


@pytest.mark.parametrize("profile", PROFILES)
def test_bodies_fit_the_providers_own_types(profile):
    allowed = {"gemini": ["extra_content"], "deepseek": ["reasoning_content"]}.get(profile, [])
    custom = {"type": "custom", "name": "sql", "format": {"type": "grammar", "syntax": "regex", "definition": "a+"}}
    deferred = {"name": "deferred", "input_schema": {"type": "object"}, "defer_loading": True}
    tools = [*talk.TOOLS, custom, deferred, {"type": "web_search_20250305", "name": "web_search"}]
    for seed in range(8):
        log = talk.awkward(random.Random(seed), 30)
        body = build(*log, tools=tools, profile=profile, max_input_tokens=[6000, 200_000][seed % 2]).body
        sdk_types.validate(body, profile, allowed)


@pytest.mark.parametrize("wrong", [user("a", colour="red"), user(3), {"role": "tool", "content": "a"}])
@pytest.mark.parametrize("profile", ["openai", "anthropic"])
def test_the_judge_refuses_what_the_types_do(profile, wrong):
    with pytest.raises(AssertionError):
        sdk_types.validate({"messages": [wrong]}, profile)


def test_every_anthropic_block_and_tool_comes_back_intact():
    from anthropic.types.beta import BetaContentBlockParam, BetaToolUnionParam

    blocks = examples(BetaContentBlockParam, without=["cache_control"])
    assert len({block["type"] for block in blocks}) > 20
    for block in blocks:
        kind = block["type"]
        if kind == "tool_result":
            log = [assistant([use("sample")]), user([block])]
        elif kind == "tool_use":
            log = [assistant([block]), user([answer("sample")])]
        elif kind in ("image", "document", "search_result", "container_upload", "tool_addition", "tool_removal"):
            log = [assistant([text("Show me.")]), user([block])]
        else:
            opening = [SEARCH | {"id": "sample"}] if "tool_use_id" in block else []
            log = [assistant([*opening, block, text("Done.")]), user([text("Thanks")])]
        assert sent(user("Go"), *log, model=CLAUDE)[1:] == log
        sdk_types.validate(build(user("Go"), *log).body, "openai")
    for tool in examples(BetaToolUnionParam, without=["cache_control"]):
        assert build(user("Go"), tools=[tool], model=CLAUDE).body["tools"] == [tool]
        elsewhere = build(user("Go"), tools=[tool])
        sdk_types.validate(elsewhere.body, "openai")
        assert left_out(elsewhere)


def test_every_responses_item_and_tool_comes_back_intact():
    from openai.types.responses import ResponseInputItemParam, ToolParam

    items = examples(ResponseInputItemParam)
    first = {item["type"]: item for item in reversed(items)}
    assert len(first) > 30
    for item in items:
        kind = item["type"]
        if kind == "function_call":
            item["arguments"] = "{}"
        if kind == "message" and item["role"] == "user" and isinstance(item["content"], list):
            item["content"] = [{"type": "input_text", "text": "See:"}, *item["content"]]
        made = "tool_search_call" if kind == "tool_search_output" else kind.removesuffix("_output")
        output = "tool_search_output" if made == "tool_search_call" else f"{made}_output"
        log = [item]
        if output in first:
            log = [item, first[output]] if kind == made else [first[made], item]
            if output != "local_shell_call_output":
                log[0] = log[0] | {"id": "another"}
        elif kind == "reasoning":
            log.append(assistant("Done."))
        assert sent(user("Go"), *log, user("Thanks"), profile="openai-responses")[1:-1] == log
        sdk_types.validate(build(user("Go"), *log, model=CLAUDE).body, "anthropic")
    for tool in examples(ToolParam):
        assert build(user("Go"), tools=[tool], profile="openai-responses").body["tools"] == [tool]


def test_every_chat_part_call_and_tool_comes_back_intact():
    from openai.types import chat

    logs = [[user([part])] for part in examples(chat.ChatCompletionContentPartParam)]
    for made in examples(chat.ChatCompletionMessageToolCallUnionParam):
        made = made | {"function": {"name": "f", "arguments": "{}"}} if "function" in made else made
        step = assistant(examples(chat.ChatCompletionContentPartTextParam), name="Ana", audio={"id": "a1"})
        logs += [[step | {"tool_calls": [made]}, one] for one in examples(chat.ChatCompletionToolMessageParam)]
    for log in logs:
        assert sent(user("Go"), *log)[1:] == log
    for tool in examples(chat.ChatCompletionToolUnionParam):
        assert build(user("Go"), tools=[tool]).body["tools"] == [tool]


def test_every_mistral_chunk_comes_back_to_mistral_alone():
    from mistralai.client.models import ContentChunkTypedDict

    chunks = examples(ContentChunkTypedDict)
    assert {"thinking", "reference", "document_url"} <= {chunk["type"] for chunk in chunks}
    for chunk in chunks:
        if isinstance(chunk.get("image_url"), str):
            chunk["image_url"] = {"url": chunk["image_url"]}
        if chunk["type"] in ("thinking", "reference"):
            log = [user("Go"), assistant([chunk, text("Done.")]), user("Thanks")]
        else:
            log = [user([chunk, text("Go")])]
        assert sent(*log, model="magistral-medium") == log
        sdk_types.validate(build(*log, model=CLAUDE).body, "anthropic")
        sdk_types.validate(build(*log).body, "openai")


def test_fields_and_blocks_of_the_future_go_back_and_are_counted():
    long = "word " * 500
    step = call("c", mood=long)
    step["tool_calls"][0]["origin"] = long
    blocks = [{"type": "sketch", "lines": long}, use("t", origin=long)]
    for log, settings, other in [
        ([step, result("c", "ok")], {}, {"model": CLAUDE}),
        ([assistant(blocks), user([answer("t")])], {"model": CLAUDE}, {}),
    ]:
        assert sent(user("Go"), *log, **settings)[1:] == log
        assert build(user("Go"), *log, **settings).report.tokens.window > 1000
        elsewhere = build(user("Go"), *log, **other)
        assert "word" not in json.dumps(elsewhere.body) and left_out(elsewhere)[0].first_seq == 2


def test_what_an_application_or_a_response_adds_is_not_sent():
    reply = assistant("Hello", usage={"total": 3}, annotations=[], audio=None, createdAt="today", timestamp=5)
    context = build(user("Hi", customer="c-9"), reply, user([text("Bye", cache_control={"type": "ephemeral"})]))
    assert context.body["messages"][1:] == [user("Hi"), assistant("Hello"), user([text("Bye")])]
    assert [(one.first_seq, one.last_seq, one.count) for one in left_out(context)] == [(1, 3, 3)]


def test_kept_thinking_costs_its_full_length_and_goes_before_the_budget_fails():
    log = [user("Go"), assistant([thinking("Eq4x" * 10_000), use("t")]), user([answer("t")])]
    assert 10_000 < build(*log, model=CLAUDE).report.tokens.window < 10_200
    tight = build(*log, model=CLAUDE, max_input_tokens=4000)
    assert tight.body["messages"][-2]["content"] == [use("t")] and left_out(tight)
    with pytest.raises(BudgetError):
        build(*log, model=CLAUDE, max_input_tokens=4000, mode="full")


def test_thinking_that_is_left_out_is_not_counted():
    conversation = Conversation(Settings(model=CLAUDE, max_input_tokens=20_000))
    for message in [user("Go"), assistant([thinking("Eq4x" * 10_000), text("Done.")]), user("Thanks")]:
        conversation.append(message)
    kept = conversation.build(random.Random(0)).report
    conversation.append({"role": "system", "content": "A new rule."})
    dropped = conversation.build(random.Random(0)).report
    assert dropped.tokens.total < 200 < 10_000 < kept.tokens.total
    assert dropped.tokens.framing == kept.tokens.framing and dropped.stable_prefix_tokens <= dropped.tokens.total


def test_blocks_keep_their_order_around_calls():
    log = [assistant([thinking("a"), use("1"), thinking("b"), text("And:"), use("2"), SEARCH])]
    log.append(user([answer("1"), answer("2", [text("x"), {"type": "tool_reference", "tool_name": "f"}, text("y")])]))
    assert sent(user("Go"), *log, model=CLAUDE)[1:] == log


@pytest.mark.parametrize(
    "paused", [assistant([SEARCH]), assistant([SEARCH, FOUND], type="message", stop_reason="pause_turn", model="m")]
)
def test_a_paused_turn_ends_the_list_for_anthropic_only(paused):
    assert sent(user("Go"), paused, model=CLAUDE)[-1] == assistant(paused["content"])
    providers.check(build(user("Go"), paused).body)
    assert sent(user("Go"), assistant([SEARCH, FOUND, text("Low tide.")]), model=CLAUDE)[-1]["role"] == "user"


def test_a_providers_own_call_and_its_output_stay_together():
    caller = {"type": "code_execution_20250825", "tool_id": "srvtoolu_1"}
    log = [
        assistant([SEARCH, use("t", caller=caller)]),
        user([answer("t")]),
        assistant([FOUND, text("Low tide at noon. " * 20)]),
    ]
    assert sent(user("Go"), *log, user("Thanks"), model=CLAUDE)[1:-1] == log
    seen = set()
    for budget in range(400, 2400, 100):
        body = json.dumps(sent(*talk.chatter(9), user("Go"), *log, user("OK"), model=CLAUDE, max_input_tokens=budget))
        seen.add(("server_tool_use" in body, "web_search_tool_result" in body))
    assert seen == {(True, True), (False, False)}


def test_a_program_keeps_the_order_of_its_calls_and_ends_the_list():
    log = [PROGRAM]
    for call_id in "ab":
        link = {"call_id": call_id, "caller": {"type": "program", "caller_id": "p1"}}
        log.append({"type": "function_call", "name": "lookup", "arguments": "{}", **link})
        log.append({"type": "function_call_output", "output": "ok", **link})
    context = build(user("Go"), *log, PROGRAM_OUTPUT, profile="openai-responses")
    assert context.body["input"][2:] == [*log, PROGRAM_OUTPUT] and not context.report.omissions
    for profile in set(PROFILES) - {"openai-responses"}:
        providers.check(build(user("Go"), *log, PROGRAM_OUTPUT, profile=profile).body, profile)
    erased = [json.loads(stand_in(json.dumps(item))) for item in log]
    assert [item.get("caller") for item in erased] == [item.get("caller") for item in log]


@pytest.mark.parametrize("names_it", [{"id": "c1"}, {"id": "ls_1"}, {"call_id": "c1"}])
def test_a_local_shells_output_finds_its_call(names_it):
    made = {"type": "local_shell_call", "id": "ls_1", "call_id": "c1", "action": {"command": ["ls"]}}
    output = {"type": "local_shell_call_output", "output": "a.txt", **names_it}
    assert sent(user("Go"), made, output, profile="openai-responses")[1:] == [made, output]
    assert sent(user("Go"), made, output)[-1] == result("c1", "a.txt")


def test_a_custom_tool_and_its_calls_take_each_apis_shape():
    grammar = {"syntax": "regex", "definition": "a+"}
    flat = {"type": "custom", "name": "sql", "format": {"type": "grammar", **grammar}}
    nested = {"type": "custom", "custom": {"name": "sql", "format": {"type": "grammar", "grammar": grammar}}}
    items = [
        {"type": "custom_tool_call", "call_id": "c", "name": "sql", "input": "SELECT 1"},
        {"type": "custom_tool_call_output", "call_id": "c", "output": "1"},
    ]
    made = {"id": "c", "type": "custom", "custom": {"name": "sql", "input": "SELECT 1"}}
    messages = [assistant(None, tool_calls=[made]), result("c", "1")]
    body = build(user("Go"), *items, tools=[flat]).body
    assert (body["tools"], body["messages"][2:]) == ([nested], messages)
    body = build(user("Go"), *messages, tools=[nested], profile="openai-responses").body
    assert (body["tools"], body["input"][2:]) == ([flat], items)
    assert left_out(build(user("Go"), tools=[nested], model=CLAUDE))[0].ids == ("sql",)


def test_a_responses_reply_that_is_counted_as_shortened_is_sent_so():
    reply = {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": "Far too long. " * 900}],
    }
    context = build(user("Go"), reply, user("And?"), profile="openai-responses", max_input_tokens=1000)
    assert "Far too long." in providers.text_of(context.body) and providers.count(context.body) <= 1000


@pytest.mark.parametrize(
    "model", ["us.anthropic.claude-opus-4-6-v1:0", "claude-sonnet-4-5@20250929", "vertex_ai/claude-sonnet-5"]
)
def test_bedrock_and_vertex_get_cache_marks_on_blocks_only(model):
    conversation = Conversation(Settings(model=model))
    for message in [*talk.chatter(4), user("Go")]:
        conversation.append(message)
        body = conversation.build(random.Random(0)).body
        assert "cache_control" not in body and "cache_control" in body["messages"][-1]["content"][-1]
        assert json.dumps(body).count("cache_control") == 2


@pytest.mark.parametrize("model", ["kimi-k2.5", "moonshotai/Kimi-K2-Thinking", "kimi-k4", "glm-5", "my-own-model"])
def test_open_models_get_their_reasoning_back(model):
    log = [user("Go"), call("c", reasoning_content="word " * 500), result("c", "ok")]
    assert sent(*log, model=model) == log and build(*log, model=model).report.tokens.window > 500
    assert left_out(build(*log)) and "reasoning_content" not in sent(*log)[1]


def test_kimi_keeps_its_call_ids_and_has_reasoning_on_calls_only_if_it_thinks():
    log = [user("Go"), call("functions.lookup:0"), result("functions.lookup:0", "ok")]
    assert sent(*log, model="moonshotai/kimi-k2-instruct-0905") == log
    assert sent(*log, model="kimi-k2.5")[1] == log[1] | {"reasoning_content": " "}


def test_deepseek_has_reasoning_on_every_reply():
    log = [user("a"), call("c"), result("c", "ok"), assistant("b"), user("c"), assistant("d", reasoning_content="why")]
    replies = [one for one in sent(*log, model="deepseek-v4-pro") if one["role"] == "assistant"]
    assert [reply["reasoning_content"] for reply in replies] == [" ", " ", "why"]


@pytest.mark.parametrize(
    ("model", "call_id"),
    [("deepseek-v4-pro", "call_00_Zk3vQ8mWb1TnH5cRy7Lp2046"), ("kimi-k2.5", "functions.lookup:0")],
)
@pytest.mark.parametrize(("reasoning", "sent_back"), [("I need the order.", "I need the order."), ("", " ")])
def test_a_call_as_deepseek_and_kimi_write_it_goes_back(model, call_id, reasoning, sent_back):
    """Their calls have an index, and come with an empty text in place of null."""
    reply = call(call_id, content="", reasoning_content=reasoning)
    reply["tool_calls"][0]["index"] = 0
    answer = result(call_id, "ok")
    assert sent(user("Go"), reply, answer, model=model)[1:] == [call(call_id, reasoning_content=sent_back), answer]


@pytest.mark.parametrize("place", ["details", "id", "gateway"])
def test_geminis_signature_is_kept_wherever_a_gateway_put_it(place):
    signature = "CiQB+/" * 400
    call_id = f"call_1__thought__{signature}" if place == "id" else "call_1"
    step = call(call_id)
    if place == "details":
        step["reasoning_details"] = [{"type": "reasoning.encrypted", "data": signature, "format": "google-gemini-v1"}]
    elif place == "gateway":
        step["tool_calls"][0]["provider_specific_fields"] = {"thought_signature": signature}
    log = [user("Go"), step, result(call_id, "ok")]
    for profile in (None, "openai"):
        context = build(*log, model="google/gemini-3-pro", profile=profile)
        assert context.body["messages"][1:] == log and 600 < context.report.tokens.window < 800
    for model in ("gpt-5", CLAUDE, "deepseek-chat"):
        elsewhere = build(*log, model=model)
        assert left_out(elsewhere) and signature not in json.dumps(elsewhere.body)


def test_ollamas_results_are_paired_by_name_and_position():
    def made(name, **more):
        return {"function": {"name": name, "arguments": {"city": "Oslo"}}, **more}

    def output(words, **more):
        return {"role": "tool", "content": words, **more}

    for calls in ([made("sun"), made("rain"), made("rain")], [made("sun", id="a"), made("rain", id="b"), made("rain")]):
        log = [assistant("", tool_calls=calls), output("wet", tool_name="rain"), output("dry"), output("damp")]
        context = build(user("Go"), *log, model="qwen3:8b")
        providers.check(context.body)
        assert [one["content"] for one in context.body["messages"][3:]] == ["dry", "wet", "damp"]
    url = talk.picture()["image_url"]["url"]
    assert sent(user("See", images=[url.partition(",")[2]])) == [user([text("See"), talk.picture()])]


def test_a_spoken_reply_is_shown_as_its_transcript():
    spoken = assistant(
        None, audio={"id": "a1", "data": "UklG" * 9000, "expires_at": 1, "transcript": "It ships today."}
    )
    assert sent(user("When?"), spoken, user("OK"))[1] == assistant("It ships today.")
    assert left_out(build(user("When?"), spoken, user("OK")))


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize(
    "stored",
    [
        {"type": "human", "content": "private", "additional_kwargs": {"private": 1}},
        {"type": "ai", "data": {"content": "private"}, "pin": True},
        {"type": "note", "content": "private"},
        {"role": "assistant", "parts": [{"type": "text", "text": "private"}]},
        {"role": "assistant", "text": "private"},
        assistant([{"type": "tool-call", "toolCallId": "c", "toolName": "f", "input": "private"}]),
        user("", images="private", audio={"transcript": 3}, tool_name=4),
        {"type": "local_shell_call_output", "id": "c", "output": "private"},
        {"type": "custom_tool_call_output", "call_id": "c", "output": {"private": 1}},
        PROGRAM_OUTPUT | {"result": "private"},
    ],
)
def test_what_an_earlier_release_stored_gives_a_valid_context_and_is_sent_or_reported(stored, profile):
    context = build(user("Go"), stored, user("And?"), profile=profile)
    providers.check(context.body, profile)
    assert "private" in json.dumps(context.body) or any(one.first_seq == 2 for one in context.report.omissions)
    assert not parse(stand_in(json.dumps(stored))).unread
    assert ': "private"' not in json.dumps(json.loads(stand_in(json.dumps(stored))))
