"""What stays in view during a long tool loop, and in a chat with long replies."""

import json
import random

import pytest

from keepline.v1 import memory_pb2 as pb
from tests.support.model import Model, completion
from tests.support.providers import text_of
from tests.support.stack import Process
from tests.support.talk import assistant, call, result, user

PLAN = "My plan:\n1. Add the due_date column.\n2. Backfill it.\n3. Show it in the invoice view."


def source(number, lines):
    return "\n".join(
        f"{line:4}\tdef handle_{number}_{line}(order): return order.total * {line}" for line in range(lines)
    )


def step(number, tool, output, words=None, **arguments):
    asked = call(f"c{number}", name=tool, arguments=json.dumps(arguments)) | {"content": words}
    return [asked, result(f"c{number}", output)]


def read(number, lines=40):
    return step(number, "read_file", source(number, lines), path=f"billing/part_{number}.py")


def run(session, steps):
    session.append([user("Add due dates to invoices.")])
    return [session.build_context(append=one) for one in steps]


def arguments_in(context):
    return [json.loads(one["function"]["arguments"]) for m in context.messages for one in m.get("tool_calls", ())]


def test_recent_steps_stay_whole_and_a_short_argument_is_never_cut(client, name):
    steps = [
        step(n, "write_file", "Written.", path=f"billing/new_{n}.py", text=source(n, 250 if n % 10 == 9 else 50))
        if n % 2
        else read(n)
        for n in range(40)
    ]
    contexts = run(client.session(name, max_input_tokens=8000), steps)
    for number, context in enumerate(contexts[2:], 2):
        assert all(one["path"].endswith(".py") for one in arguments_in(context))
        if number % 10 in range(2, 9):
            assert all(message in context.messages for one in steps[number - 2 : number + 1] for message in one)


def test_the_ledger_has_the_plan_what_failed_and_what_must_not_run_twice(client, name):
    steps = [
        step(0, "shell", "billing tests", PLAN, command="ls"),
        step(1, "shell", "ERROR: No matching distribution found for psycopg9", command="pip install psycopg9"),
        step(2, "shell", "Applied 0042_due_date.", command="python manage.py migrate"),
        *(read(n) for n in range(3, 170)),
    ]
    session = client.session(name, max_input_tokens=16000)
    session.append([user("Add due dates to invoices.")])
    for first in range(0, len(steps), 10):
        context = session.build_context(append=[message for one in steps[first : first + 10] for message in one])
    text = text_of(context.body)
    assert "Backfill it." in text and "python manage.py migrate" in text and "last_digits" not in text
    assert any("pip install psycopg9" in line and "failed" in line for line in text.splitlines())
    assert context.report.tokens.ledger > 0


def test_recent_reads_stay_whole_and_the_report_tells_what_left(client, name):
    steps = [read(n, 110) for n in range(22)]
    *_, context = contexts = run(client.session(name, max_input_tokens=32000), steps)
    assert all(one[1] in context.messages for one in steps[-8:])
    assert min(one.input_tokens for one in contexts[14:]) > 20000

    log = [message for one in steps for message in one]
    absent = {seq for seq, message in enumerate(log, 2) if message not in context.messages}
    told = [
        one
        for one in context.report.omissions
        if one.subject in (pb.Omission.SUBJECT_MESSAGES, pb.Omission.SUBJECT_TOOL_RESULT)
    ]
    assert absent and absent == {seq for one in told for seq in range(one.first_seq, one.last_seq + 1)}
    assert "fits" not in context.report.mode_reason


@pytest.mark.slow
def test_a_long_turn_is_searchable_and_summarised_in_parts(database):
    steps = [read(n, 8) for n in range(150)]
    steps[20] = step(20, "shell", "The staging password rotates at moonrise.", command="cat NOTES")
    with (
        Model(lambda _: completion(json.dumps({"summary": "Files were read.", "facts": []}))) as model,
        Process(database, extractor_model="m", extractor_base_url=model.url) as server,
        server.client() as client,
    ):
        session = client.session("s", max_input_tokens=4000)
        session.append([user("Read everything."), *(message for one in steps for message in one)])
        assert [hit.seq for hit in session.search("moonrise")] == [43]
        session.append([assistant("All read.")])
        assert "moonrise" in text_of(session.build_context(append=[user("When does staging rotate?")]).body)
        session.consolidate()
        assert len(server.sql("SELECT FROM keepline.summaries")) > 1


@pytest.mark.parametrize("budget", [8000, 32000])
def test_the_last_six_user_messages_always_stay(client, name, budget):
    rng, session, said = random.Random(0), client.session(name, max_input_tokens=budget), []
    topics = ["sourdough", "mortgages", "kayaks", "violins", "bees", "glaciers", "chess"]
    for turn in range(30):
        topic = topics[turn % len(topics)]
        said.append(
            user(f"What did you say about {topic} earlier?" if turn % 3 else f"Tell me of {topic}, part {turn}.")
        )
        context = session.build_context(append=said[-1:])
        assert all(message in context.messages for message in said[-7:])
        sentences = [f"Point {n} on {topic} is {rng.random()}." for n in range(budget // 160)]
        session.append([assistant(" ".join(sentences))])
    assert context.report.window_start_seq > 1 or context.report.omissions
