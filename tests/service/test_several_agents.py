"""A system prompt and tools for one call."""

import json

import pytest

from keepline import BudgetError, KeeplineError
from tests.support.claude import Claude, unmarked

CHAT = "The oak table is wide, and the walnut one is a little wider, but either would suit the room. " * 2


def user(text):
    return {"role": "user", "content": text}


def agent(number, **overrides):
    tool = {"name": f"tool_{number}", "input_schema": {"type": "object", "properties": {}}}
    return {"system": f"You are agent {number}. " * (1 + 10 * number), "tools": [tool], **overrides}


def test_they_replace_the_sessions_for_one_call(client, name):
    session = client.session(name, system="The house prompt.", tools=[{"name": "own"}], blocks={"law": "Be fair."})
    before = session.build_context([user("Hi.")])
    context = session.build_context(**agent(0))
    assert context.messages[0]["content"].startswith("You are agent 0. \n\n## law\nBe fair.")
    assert [tool["function"]["name"] for tool in context.tools] == ["tool_0"]
    bare = session.build_context(system="", tools=[])
    assert bare.tools is None and bare.messages[0]["content"].startswith("## law")
    after = session.build_context()
    assert (after.body, after.revision) == (before.body, before.revision)


@pytest.mark.parametrize(
    ("given", "error", "cause"),
    [
        ({"tools": [{"name": "two words"}]}, KeeplineError, "tool name"),
        ({"tools": ["lookup"]}, KeeplineError, "JSON object"),
        ({"tools": {"name": "lookup"}}, KeeplineError, "JSON array"),
        ({"system": "word " * 600}, BudgetError, "pinned zone"),
        ({"added_blocks": ["text"]}, KeeplineError, "array of objects"),
    ],
)
def test_bad_ones_are_refused_before_anything_is_stored(client, name, given, error, cause):
    session = client.session(name, max_input_tokens=500)
    with pytest.raises(error, match=cause):
        session.build_context([user("Hi.")], **given)
    assert session.info().last_seq == 0


def test_each_agent_keeps_its_prefix_as_if_it_were_alone(client, replica, name):
    team = [agent(number, max_input_tokens=budget) for number, budget in enumerate([900, 1200, 1200, 2000, 3500])]

    shared = client.session(name, mode="window")
    alone = [client.session(f"{name}-{number}", mode="window") for number in range(len(team))]
    steps = 0
    for turn in range(40):
        said = [{"role": "assistant", "content": CHAT}, user(f"{turn}. {CHAT}")]
        for session in (shared, *alone):
            session.append(said)
        for pins, own in zip(team, alone, strict=True):
            context = (replica.get_session(name) if turn % 3 else shared).build_context(**pins)
            assert context.body == own.build_context(**pins).body
            steps += context.report.stepped
    assert len(team) <= steps < 40 * len(team) / 4


def test_each_agent_keeps_its_recall_through_a_turn(client, name):
    session = client.session(name, max_input_tokens=1500)
    session.append([user("The kayak is stored behind the boathouse."), {"role": "assistant", "content": "Noted."}])
    session.append(
        [message for n in range(40) for message in (user(f"{n}. {CHAT}"), {"role": "assistant", "content": "Yes."})]
    )
    session.build_context(**agent(2))
    session.append([user("Where did I say the kayak is stored?")])
    for step in range(4):
        # The last agent joins when the turn is well under way.
        for number in range(2 if step < 3 else 3):
            assert "boathouse" in json.dumps(session.build_context(**agent(number)).body)
        call = {"id": f"c{step}", "type": "function", "function": {"name": "tool_0", "arguments": "{}"}}
        session.append(
            [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": call["id"], "content": "ok"}]
        )


def test_each_agent_gets_back_its_own_thinking_and_no_other(client, name):
    session, claude, latest = client.session(name, model="claude-sonnet-4-5", recall="off"), Claude(), {}
    for turn in range(16):
        if turn == 12:
            session.rewind(2 * 10)
            latest.clear()
        body = unmarked(session.build_context([user(f"Point {turn}.")], **agent(turn % 4)).body)
        earlier = latest.get(turn % 4, [])
        assert body["messages"][: len(earlier)] == earlier
        thinking = claude.think(body["system"], body["tools"], body["messages"])
        reply = {"role": "assistant", "content": [thinking, {"type": "text", "text": "I see."}]}
        session.append([reply])
        latest[turn % 4] = [*body["messages"], reply]
    assert claude.invalid == 0 and claude.replayed == 4 * (1 + 2) + 10


def test_a_calls_prompt_backs_a_reply(client, name):
    session = client.session(name, system="The old hotline is 415-555-0101.")
    system, draft = "Our hotline is 415-555-0188.", "Please call 415-555-0188."
    session.build_context([user("Whom do I call?")], system=system)
    assert session.check_reply(draft).action == "review"
    assert session.check_reply(draft, system=system).action == "allow"
    assert session.check_reply("Please call 415-555-0101.", system=system).action == "review"


def test_added_blocks_take_room_and_leave_the_prefix_alone(client, name):
    session = client.session(name, max_input_tokens=1000)
    plain = session.build_context([user("Hi.")])
    context = session.build_context(added_blocks=[{"type": "reasoning", "text": "word " * 300}])
    assert context.body == plain.body and 300 < context.input_tokens - plain.input_tokens < 330
    with pytest.raises(BudgetError):
        session.build_context(added_blocks=[{"type": "reasoning", "text": "word " * 1000}])
