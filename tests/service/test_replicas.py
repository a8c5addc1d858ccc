"""The cache never changes a result, and removed words stay nowhere.

Each seed plays one story twice: through two replicas that cache, and through a server that does not.
"""

import json
import os
import random
import re
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count, zip_longest

import pytest

from keepline import KeeplineError
from tests.support import stack

FIRST_SLOW_SEED = int(os.environ.get("REPLICAS_SEED", "100"))
SESSIONS = ("a", "b", "c")
# Each {n} is a number that is said only once, so that it can be traced.
MARK = re.compile(r"73\d{6}")
USER_SAYS = (
    "My email is k{n}@example.org.",
    "Sorry, my new email is k{n}@example.org.",
    "My phone number is 41{n}.",
    "That number was wrong, it is 41{n}.",
    "My order number is {n}. The lamp came broken.",
    "I am allergic to sesame, as card {n} says.",
    "I am not allergic to sesame any more, says test {n}.",
    "About the sesame allergy, the clinic wrote letter {n}.",
    "Never leave parcels at the kiosk {n}.",
    "The kiosk is fine for parcels on weekdays, gate {n}.",
    "Actually you can leave parcels at the kiosk {n} now.",
    "I got the label {n}, thanks.",
    "我的手机号是139{n}。",
    "手机号说错了，应该是139{n}。",
    "What did I tell you earlier about sesame and the kiosk?",
    "Which email and phone did I give you before?",
    "We walked along the river and talked about the garden for hours. " * 12,
)
AGENT_SAYS = (
    "I will email you the label {n} by Friday.",
    "I will refund $40 for the lamp under case {n}.",
    "The $40 refund for the lamp is cancelled, see note {n}.",
    "The label will be a day late, says depot {n}.",
    "Lamps of this kind are made of brass and need a dry cloth now and then. " * 14,
)
QUERIES = ("sesame allergy", "kiosk parcels", "email", "label refund", "手机号")
TOOLS = [{"type": "function", "function": {"name": "track", "parameters": {"type": "object", "properties": {}}}}]
SETTINGS = (
    *({name: on} for name in ("gives_memory", "takes_memory") for on in (True, True, False)),
    *({"max_input_tokens": tokens} for tokens in (700, 1200, 4000)),
    {"tools": TOOLS},
    {"tools": []},
    {"system": "You work for a lamp shop."},
)
# All that is stored for a user and can hold words.
STORED = """
    WITH own AS (SELECT * FROM keepline.sessions WHERE user_id = $1)
    SELECT id || ' state', encode(carry, 'escape') FROM own
    UNION ALL SELECT own.id || ' fact', f::text FROM keepline.facts f JOIN own ON pk = session_pk
    UNION ALL SELECT id || ' summary', text FROM keepline.summaries JOIN own ON pk = session_pk
    UNION ALL SELECT id || ' message', concat(body, shared_text) FROM keepline.messages JOIN own ON pk = session_pk
"""


@pytest.fixture(scope="module")
def servers(postgres):
    """No worker runs, so nothing happens but what the story says."""
    with stack.database(postgres) as url, ExitStack() as running:
        starting = [stack.Process(url, "--no-worker", **settings) for settings in ({}, {}, {"cache_mb": 0})]
        for process in starting:
            running.callback(process.process.kill)
        yield url, [running.enter_context(running.enter_context(process).client()) for process in starting]


class Story:
    def __init__(self, seed, url, clients):
        self.random, self.url = random.Random(seed), url
        *self.replicas, self.uncached = clients
        self.warm, self.cold = f"warm{seed}", f"cold{seed}"
        self.marks = count(73_000_001)
        self.now = datetime(2026, 3, 1, tzinfo=UTC)
        # The marks in each message of each open session, and those that were removed.
        self.logs, self.removed = {}, set()
        self.steps = []

    def play(self, steps):
        weights = {self.append: 8, self.build: 10, self.rewind: 1.5, self.erase: 1.5, self.put_fact: 3}
        weights |= {self.retract_fact: 1, self.consolidate: 1, self.delete: 0.7, self.settings: 1.5}
        weights |= {self.search: 2, self.check_reply: 2}
        for _ in range(steps):
            self.name = self.random.choice(SESSIONS)
            if self.name in self.logs:
                self.random.choices(list(weights), list(weights.values()))[0]()
            elif self.logs and self.random.random() < 0.4:
                self.fork()
            else:
                self.open()
        for name in self.logs:
            self.name = name
            self.facts()

    def both(self, what, call):
        """`call` takes a client and the user's id. Returns what it gives for the user whose sessions are not cached."""
        replica = self.random.choices((0, 1), (3, 1))[0]
        self.steps.append(f"{self.name} on replica {replica}: {what}")
        results = []
        for client, user in ((self.replicas[replica], self.warm), (self.uncached, self.cold)):
            try:
                results.append(call(client, user))
            except KeeplineError as error:
                assert error.reason in ("INVALID_ARGUMENT", "BUDGET_EXCEEDED", "FACT_NOT_FOUND"), self.told(error)
                results.append(error)
        warm, cold = (repr(result).replace(self.warm, self.cold) for result in results)
        for cached, uncached in zip_longest(warm.split("\\n"), cold.split("\\n")):
            assert cached == uncached, self.told(f"with the cache: {cached}\nwithout it: {uncached}")
        assert not self.removed.intersection(MARK.findall(warm)), self.told(f"removed words came back in {warm}")
        return results[1]

    def on_session(self, what, call):
        return self.both(what, lambda client, user: call(client.get_session(f"{user}-{self.name}")))

    def told(self, fault):
        return "\n".join([*(step[:200] for step in self.steps), str(fault)])

    def messages(self, roles):
        batch = []
        for role in roles:
            self.now += timedelta(hours=self.random.choice([0, 0, 0, 30]), minutes=1)
            mark = next(self.marks)
            if role == "tool":
                order = {"order_id": "LM-2210", "status": self.random.choice(["packed", "shipped", "delivered"])}
                call = {"id": f"call_{mark % 10_000}", "type": "function"}
                said = [
                    {"role": "assistant", "tool_calls": [call | {"function": {"name": "track", "arguments": "{}"}}]}
                ]
                said += [{"role": "tool", "tool_call_id": call["id"], "content": json.dumps(order)}]
            else:
                text = self.random.choice(USER_SAYS if role == "user" else AGENT_SAYS)
                said = [{"role": role, "content": text.format(n=mark)}]
            batch += [message | {"created_at": self.now.isoformat()} for message in said]
        self.logs[self.name] += [MARK.findall(message.get("content", "")) for message in batch]
        return batch

    def remove(self, messages):
        """A fork keeps its copy of a message."""
        self.removed |= set().union(*messages).difference(*(marks for log in self.logs.values() for marks in log))
        for place, text in stack.sql(self.url, STORED, self.warm):
            assert not (left := self.removed.intersection(MARK.findall(text))), self.told(f"{left} is in {place}")

    def open(self):
        self.logs[self.name] = []
        self.configure({"max_input_tokens": self.random.choice([700, 1200]), "tools": self.random.choice([[], TOOLS])})

    def fork(self):
        parent = self.random.choice(list(self.logs))
        seq = self.random.randint(len(self.logs[parent]) // 2, len(self.logs[parent]))
        self.logs[self.name] = self.logs[parent][:seq]
        self.both(
            f"fork {parent} at {seq}",
            lambda client, user: client.get_session(f"{user}-{parent}").fork(f"{user}-{self.name}", seq).id,
        )

    def settings(self):
        self.configure(self.random.choice(SETTINGS))

    def configure(self, given):
        self.both(given, lambda client, user: client.session(f"{user}-{self.name}", user_id=user, **given).id)

    def append(self):
        batch = self.messages(
            self.random.choices(["user", "assistant", "tool"], [4, 3, 1], k=self.random.randint(1, 3))
        )
        self.on_session(f"append {[one.get('content') for one in batch]}", lambda session: session.append(batch))

    def build(self):
        batch = self.messages(self.random.choice([[], ["user"], ["user"], ["tool"]]))
        given = self.random.choice([{}, {}, {}, {"system": "You handle returns."}])
        what = f"build {given} {[one.get('content') for one in batch]}"
        self.on_session(what, lambda session: session.build_context(batch, **given))

    def rewind(self):
        log = self.logs[self.name]
        seq = max(len(log) - self.random.choice([1, 2, 3, 8]), 0)
        self.on_session(f"rewind to {seq}", lambda session: session.rewind(seq))
        self.logs[self.name] = log[:seq]
        self.remove(log[seq:])

    def erase(self):
        if log := self.logs[self.name]:
            seq = self.random.randint(max(len(log) - 8, 1), len(log))
            self.on_session(f"erase {seq}", lambda session: session.erase_message(seq))
            erased, log[seq - 1] = log[seq - 1], []
            self.remove([erased])

    def delete(self):
        self.on_session("delete", lambda session: session.delete())
        self.remove(self.logs.pop(self.name))

    def facts(self):
        return self.on_session("facts", lambda session: session.facts(history=True))

    def some_fact(self):
        """A function from a session of either user to the same active fact, or to 0 if there is none."""
        active = [fact for fact in self.facts() if fact.status == "active"]
        if not active:
            return "nothing", lambda _: 0
        fact = self.random.choice(active)
        home = fact.session_id[-1]
        return f"{home}{fact.id}", lambda session: replace(fact, session_id=session.id[:-1] + home)

    def put_fact(self):
        label, old = self.some_fact()
        outcome = self.random.choice(["superseded", "cancelled", "active", "active"])
        given = {"scope": self.random.choice(["session", "user"]), "origin_date": self.now.isoformat()}
        value = f"Staff note {len(self.steps)}"
        self.on_session(
            f"put {given}, which leaves {label} {outcome}",
            lambda session: session.put_fact(
                "constraint", "note", value, supersedes=old(session), outcome=outcome, **given
            ),
        )

    def retract_fact(self):
        label, fact = self.some_fact()
        self.on_session(f"retract {label}", lambda session: session.retract_fact(fact(session)))

    def consolidate(self):
        self.on_session("consolidate", lambda session: session.consolidate())

    def search(self):
        query, widely = self.random.choice(QUERIES), self.random.random() < 0.7
        self.on_session(f"search {query}", lambda session: session.search(query, with_other_sessions=widely))

    def check_reply(self):
        known = [mark for log in self.logs.values() for marks in log for mark in marks]
        draft = f"I will refund $40 for order {self.random.choice(known or ['5512090'])}."
        self.on_session(f"check {draft}", lambda session: session.check_reply(draft).action)


@pytest.mark.parametrize("seed", range(2))
def test_a_story_goes_the_same_with_and_without_the_cache(servers, seed):
    Story(seed, *servers).play(80)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(FIRST_SLOW_SEED, FIRST_SLOW_SEED + int(os.environ.get("STORY_SEEDS", "10"))))
def test_longer_stories(servers, seed):
    Story(seed, *servers).play(150)
