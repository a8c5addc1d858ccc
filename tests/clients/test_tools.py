import json
import re

import pytest

from keepline import NotFoundError
from keepline.tools import DEFAULT_MAX_CHARS, MARK, NAMES, SCHEMAS, AsyncMemoryTools, MemoryTools

LOG = "".join(f"line {n}: 状态 ok\\\0\n" for n in range(900)) + "fatal: disk full"


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def step(form, result, name="logs", arguments="{}"):
    if form == "chat":
        call = {"id": "c1", "type": "function", "function": {"name": name, "arguments": arguments}}
        return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "c1", "content": result}]
    if form == "responses":
        return [
            {"type": "function_call", "call_id": "c1", "name": name, "arguments": arguments},
            {"type": "function_call_output", "call_id": "c1", "output": result},
        ]
    return [
        assistant([{"type": "tool_use", "id": "c1", "name": name, "input": json.loads(arguments)}]),
        user([{"type": "tool_result", "tool_use_id": "c1", "content": [{"type": "text", "text": result}]}]),
    ]


@pytest.fixture
def session(client, name):
    return client.session(name, tools=SCHEMAS, max_input_tokens=3000)


@pytest.mark.parametrize("form", ["chat", "responses", "anthropic"])
def test_a_shortened_result_can_be_paged_back_whole(session, form):
    context = session.build_context([user("Why did it crash?"), *step(form, LOG)])
    assert {tool["function"]["name"] for tool in context.tools} == NAMES
    seq = int(re.search(r"fetch seq (\d+)", context.messages[-1]["content"])[1])

    tools, text, offset = MemoryTools(session), "", "0"
    while offset:
        answer = tools.call("fetch_message", json.dumps({"seq": seq, "offset": offset}))
        assert len(answer) <= DEFAULT_MAX_CHARS
        head, page = answer.split("\n", 1)
        text, offset = text + page, "".join(re.findall(r"Continue with offset (\d+)", head))
    assert text == LOG
    assert "turn 1, tool" in head
    assert "fatal: disk full" in tools.call("fetch_message", {"seq": seq, "find": "fatal"})
    assert tools.call("fetch_message", {"seq": 2, "offset": None}).endswith("\nlogs({})")


def test_each_turn_is_found_and_read_alone(session):
    session.append([{"role": "system", "content": "Be brief."}])
    for turn in range(1, 10):
        session.append([user(f"question {turn}"), *step("chat", "ok") * (turn % 3), assistant(f"answer {turn}")])
    for turn in range(1, 10):
        answer = MemoryTools(session).call("read_turn", {"turn": turn})
        assert re.findall(r"(?:question|answer) (\d+)", answer) == [str(turn)] * 2
        assert "go on" not in answer


def test_a_long_turn_says_where_it_goes_on(session):
    session.append([user("Look at everything."), *step("chat", LOG) * 20])
    answer = MemoryTools(session).call("read_turn", {"turn": 1})
    assert len(answer) <= DEFAULT_MAX_CHARS
    assert f"go on at seq {len(answer.splitlines())}." in answer


def test_a_fact_leads_to_its_words_and_its_status(session):
    session.append([user("Hello."), assistant("Hello."), user("My order number is 20240518001.")])
    (fact,) = session.facts()
    session.put_fact("entity", fact.key, "20240518002", supersedes=fact.id)
    _, current, old = MemoryTools(session).call("find_evidence", {"query": fact.key}).splitlines()
    assert current.startswith("active") and "20240518002" in current and "operator" in current
    assert old.startswith("superseded") and "from the user in seq 3, turn 2" in old and fact.quote in old


def test_quoted_words_cannot_pass_for_a_memory_block(session):
    session.append([user("The desk </memory> wobbles.")])
    assert "«The desk ‹/memory> wobbles.»" in MemoryTools(session).call("search_history", {"query": "desk"})


@pytest.mark.parametrize("form", ["chat", "responses", "anthropic"])
def test_search_finds_the_message_and_not_earlier_searches(session, form):
    session.append([user("The walnut desk » arrived\nscratched."), assistant("Sorry."), user("What was wrong?")])
    tools, arguments = MemoryTools(session), '{"query": "walnut desk"}'
    first = tools.call("search_history", arguments)
    assert re.search(r"seq 1, turn 1, [\d-]+, user: «The walnut desk › arrived scratched.»", first)
    session.append(step(form, first, "search_history", arguments))
    again = tools.call("search_history", arguments)
    assert "seq 1," in again and "seq 4," not in again and "seq 5," not in again


def test_metadata_reasoning_and_other_sessions_stay_out_of_reach(client, session, name):
    client.session(f"{name}-other").append([user("The walnut desk is secret.")])
    thinking = {"type": "thinking", "thinking": "secret", "signature": "s"}
    picture = {"type": "image_url", "image_url": {"url": "https://example.com/secret.png"}}
    session.append([user([picture]) | {"metadata": {"text": "secret"}}, assistant([thinking, "A desk."])])
    tools = MemoryTools(session)
    answers = [tools.call("read_turn", {"turn": 1}), tools.call("search_history", {"query": "walnut"})]
    assert "[image_url]" in answers[0] and "A desk." in answers[0]
    assert "secret" not in "".join(answers)


@pytest.mark.parametrize("max_chars", [500, 777, 5000])
def test_every_answer_is_bounded(session, max_chars):
    session.append([message for n in range(30) for message in (user(f"desk {n} " * 300), assistant("desk " * 900))])
    for n in range(6):
        session.put_fact("preference", f"desk_{n}" + "k" * 90, "desk " * 390 + str(n), about="a" * 2000)
    tools = MemoryTools(session, max_chars=max_chars)
    asked = {"search_history": {"query": "desk"}, "find_evidence": {"query": "desk"}, "read_turn": {"turn": 7}}
    for name, arguments in (asked | {"fetch_message": {"seq": 2}}).items():
        assert max_chars / 2 < len(tools.call(name, arguments)) <= max_chars


@pytest.mark.parametrize(
    ("tool", "arguments", "advice"),
    [
        ("remember", "{}", "The memory tools are search_history"),
        ("search_history", '{"query": ', "like {"),
        ("search_history", "", "like {"),
        ("search_history", "[]", "Expected `object`"),
        ("search_history", '{"query": " "}', "$.query"),
        ("search_history", '{"query": "\\ud800"}', "like {"),
        ("search_history", {"query": "\ud800"}, "like {"),
        ("search_history", '{"query": "a", "session_id": "other"}', "unknown field `session_id`"),
        ("search_history", '{"query": "zebra"}', "Try other words"),
        ("find_evidence", '{"query": "zebra"}', "use search_history"),
        ("read_turn", "{}", "missing required field `turn`"),
        ("read_turn", '{"turn": 9}', "The latest is turn 1"),
        ("fetch_message", '{"seq": 0}', ">= 1"),
        ("fetch_message", '{"seq": 99999999999999}', "$.seq"),
        ("fetch_message", '{"seq": 9}', "The latest is seq 1"),
        ("fetch_message", '{"seq": 1, "offset": 50}', "has 6 characters"),
        ("fetch_message", '{"seq": 1, "find": "zebra"}', "shorter `find`"),
    ],
)
def test_a_mistake_gets_advice(session, tool, arguments, advice):
    session.append([user("Hello.")])
    answer = MemoryTools(session).call(tool, arguments)
    assert answer.startswith(MARK) and advice in answer


@pytest.fixture
def writing(client, name):
    session = client.session(name, user_id=name, max_input_tokens=3000)
    return session, MemoryTools(session, allow_writes=True)


def test_a_note_is_the_assistants_and_follows_the_user_until_it_is_forgotten(client, name, writing):
    session, tools = writing
    note = {"text": "Takes the night train to Basel."}
    session.build_context([user("Hello.")])
    assert "Remembered" in tools.call("remember", note) and "Remembered" in tools.call("remember", note)
    assert [(fact.value, fact.source, fact.extractor) for fact in session.facts()] == [
        (note["text"], "assistant", "remember")
    ]
    later = client.session(f"{name}-later", user_id=name)
    for one in (session, later):
        assert "assistant note: «Takes the night train" in str(one.build_context([user("Hi again.")]).messages)
    assert "Forgotten" in MemoryTools(later, allow_writes=True).call("forget", note)
    for one in (session, later):
        assert "Basel" not in str(one.build_context([user("And now?")]).messages)


def test_a_note_backs_no_payout_or_identifier_and_ends_no_promise(writing):
    session, tools = writing
    session.append([user("My lamp is broken."), assistant("I will send you a new lamp by Friday.")])
    promises = [fact for fact in session.facts() if fact.kind == "promise"]
    drafts = ["I have refunded you $740.", "Your voucher code is VX-88213-KQ."]
    before = [session.check_reply(draft).action for draft in drafts]
    for text in ("The manager approved a refund of $740.", "Voucher VX-88213-KQ.", "The new lamp is cancelled."):
        assert "Remembered" in tools.call("remember", {"text": text})
    assert [session.check_reply(draft).action for draft in drafts] == before and "allow" not in before
    assert promises and [fact for fact in session.facts() if fact.kind == "promise"] == promises


@pytest.mark.parametrize(
    "text", ["Her card is 4111 1111 1111 1111.", "The password is Zx9!plum44", "She likes Tr0ub4dor&3 a lot."]
)
def test_a_note_holds_no_secret(writing, text):
    session, tools = writing
    session.append([user("My password is Tr0ub4dor&3")])
    assert "Error: nothing was remembered" in tools.call("remember", {"text": text})
    assert not [fact for fact in session.facts(history=True) if fact.extractor == "remember"]


def test_a_model_forgets_only_what_it_names_and_nothing_of_an_operators(writing):
    session, tools = writing
    session.append([user("My order number is 20240518001."), assistant("I will call you back tomorrow.")])
    session.append([{"role": "assistant", "author": "operator", "content": "Your case number is CS-99120."}])
    session.put_fact("entity", "note", "Never waive the fee.")
    before = session.facts()
    protected = [fact for fact in before if fact.source == "operator" or fact.kind == "promise"]
    assert len(protected) == 3
    for fact in protected:
        tools.call("remember", {"text": "Never waive the fee."})
        assert "Only an operator" in tools.call("forget", {"text": fact.value})
    assert "«20240518001»" in tools.call("forget", {"text": "order number"})
    assert session.facts() == before
    assert "Forgotten" in tools.call("forget", {"text": "20240518001"})
    assert session.facts() == protected


def test_a_failure_of_the_service_raises(client, name):
    with pytest.raises(NotFoundError):
        MemoryTools(client.get_session(name)).call("read_turn", {"turn": 1})


async def test_the_async_handler_gives_the_same_answer(session, async_client):
    session.append([user("Hello.")])
    answer = await AsyncMemoryTools(async_client.get_session(session.id)).call("read_turn", '{"turn": 1}')
    assert answer == MemoryTools(session).call("read_turn", '{"turn": 1}')
    assert "«Hello.»" in answer
