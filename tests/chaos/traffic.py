"""Writers that share sessions, and a ledger of what they were told is stored."""

import json
import random
import re
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import count

from keepline import KeeplineError
from tests.chaos import checks

SYSTEM = "You work for a furniture shop. Never promise a refund that a tool has not confirmed."
BLOCK = "The oak table takes no coupon."
PINNED = {"role": "user", "content": "For the whole conversation: 请不要放在快递柜。", "pin": True}
TOOL = {"name": "find_order", "description": "Looks up an order.", "parameters": {"type": "object", "properties": {}}}
_BUDGETS = (1200, 2000, 4000)
_ASKED = (
    "My order number is {n}. The wardrobe came with a cracked door.",
    "What did you tell me earlier about the cracked door of order {n}?",
    "订单号 {n} 的书桌还没有送到，请帮我查一下。",
    "Please never call before noon. My ticket number is {n}.",
    "OK",
)
# Each of these changes what the user's other sessions are shown, or a fact that one of them holds.
_PERSONAL = (
    "My email is u{n}@example.com.",
    "Sorry, my new email is u{n}@example.com.",
    "Actually you can call before noon now, on line {n}.",
    "I am allergic to walnut oil, see note {n}.",
)
_ANSWERED = ("I will send a new door for order {n} by Friday.", "已为您登记，工单号 {n}。", "Thanks for waiting.")
# The empty reason means that no server answered.
_RETRYABLE = ("", "DATABASE_UNAVAILABLE", "OVERLOADED")
_PATIENCE_SECONDS = 120
# A digit longer than the numbers in the sessions that writers share.
OWN_NUMBER = re.compile(r"[0-9]{11}")


@dataclass
class Ledger:
    # For each session, the first seq and the messages of every acknowledged append.
    acknowledged: defaultdict = field(default_factory=lambda: defaultdict(list))
    counts: Counter = field(default_factory=Counter)
    fullest: float = 0
    # The sessions that were deleted, and the numbers that were said only in what was rewound or deleted.
    deleted: list = field(default_factory=list)
    removed: set = field(default_factory=set)


def _user_of(number):
    return f"user-{number // 2}"


def open_sessions(client, how_many, ledger):
    """Returns each session's budget."""
    budgets = {f"chaos-{number}": _BUDGETS[number % len(_BUDGETS)] for number in range(how_many)}
    for number, (name, budget) in enumerate(budgets.items()):
        session = client.session(
            name,
            user_id=_user_of(number),
            system=SYSTEM,
            blocks={"coupons": BLOCK},
            tools=[{"type": "function", "function": TOOL}],
            max_input_tokens=budget,
        )
        ledger.acknowledged[name].append((session.append([PINNED]).first_seq, [PINNED]))
    return budgets


class Writer:
    def __init__(self, name, seed, replicas, budgets):
        self.ledger = Ledger()
        self._random = random.Random(f"{seed} {name}")
        # Apart from the other, so that what is said does not depend on how many retries it took.
        self._routes = random.Random(f"{seed} {name} routes")
        self._ids = (f"{name}-{number}" for number in count())
        self._replicas, self._budgets = replicas, budgets
        # A session of a shared user that only this writer uses, so it knows what a rewind must leave.
        self._own = None

    def run(self, stop):
        while not stop.is_set():
            self._turn(self._random.choice(list(self._budgets)))
            self._visit_own_session()

    def _visit_own_session(self):
        ledger, choose = self.ledger, self._random.choice
        if self._own is None:
            self._own, user_id = f"own-{next(self._ids)}", _user_of(self._random.randrange(len(self._budgets)))
            self._until_answered(lambda client: client.session(self._own, user_id=user_id))
        name, batches = self._own, ledger.acknowledged[self._own]
        number = self._random.randrange(10**10, 10**11)
        said = [{"role": "user", "content": choose(_PERSONAL).format(n=number)}]
        said += [{"role": "assistant", "content": choose(_ANSWERED).format(n=number)}]
        self._write(name, said, build=False)
        ledger.counts.update(sibling_writes=1)

        kept, action = len(batches), choose(["stay"] * 5 + ["rewind"] * 2 + ["delete"])
        if action == "rewind":
            kept, request_id = self._random.randrange(len(batches)), next(self._ids)
            seq = batches[kept][0] - 1
            done = self._until_answered(lambda client: client.get_session(name).rewind(seq, request_id=request_id))
            assert done.removed == sum(len(batch) for _, batch in batches[kept:]), f"{request_id} removed {done}"
            ledger.counts.update(rewinds=1)
        elif action == "delete":
            self._until_answered(lambda client: client.get_session(name).delete())
            kept, self._own = 0, None
            ledger.deleted.append(name)
            del ledger.acknowledged[name]
            ledger.counts.update(deletes=1)
        ledger.removed.update(*(OWN_NUMBER.findall(batch[0]["content"]) for _, batch in batches[kept:]))
        del batches[kept:]

    def _turn(self, name):
        choose, number = self._random.choice, self._random.randrange(10**9, 10**10)
        self._write(name, [{"role": "user", "content": choose(_ASKED).format(n=number)}], build=True)
        for _ in range(choose([0, 0, 0, 1, 1, 4])):
            call_id = f"call_{next(self._ids)}"
            function = {"name": TOOL["name"], "arguments": json.dumps({"order_id": str(number)})}
            call = {"role": "assistant", "tool_calls": [{"id": call_id, "type": "function", "function": function}]}
            scans = [{"depot": "North", "note": "left the hub"}] * choose([1, 1, 1, 5, 5, 300])
            order = json.dumps({"order_id": str(number), "status": "in transit", "scans": scans})
            result = {"role": "tool", "tool_call_id": call_id, "content": order}
            # Sent apart, a call and its result may get another writer's messages between them.
            if choose([True, False]):
                self._write(name, [call], build=False)
                self._write(name, [result], build=True)
            else:
                self._write(name, [call, result], build=True)
        self._write(name, [{"role": "assistant", "content": choose(_ANSWERED).format(n=number)}], build=False)

    def _write(self, name, messages, *, build):
        request_id, ledger = next(self._ids), self.ledger
        # With an "id" the server would skip a repeat, and hide a request id that was not honoured.
        messages = [message | {"metadata": {"request": request_id}} for message in messages]

        def send(client):
            session = client.get_session(name)
            if not build:
                return session.append(messages, request_id=request_id)
            context = session.build_context(messages, request_id=request_id)
            required = [SYSTEM, BLOCK, PINNED["content"]]
            if messages[-1]["role"] == "user" and context.report.last_seq == context.appended.last_seq:
                required.append(messages[-1]["content"])
            tokens = checks.context_fits(context.body, context.input_tokens, self._budgets[name], required, TOOL)
            ledger.fullest = max(ledger.fullest, tokens / self._budgets[name])
            ledger.counts.update(contexts=1, steps=context.report.stepped, recalls=bool(context.report.recalled_seqs))
            return context.appended

        appended = self._until_answered(send)
        ledger.acknowledged[name].append((appended.first_seq, messages))
        ledger.counts.update(appends=1, messages=len(messages))
        if self._random.random() < 0.03:
            assert self._until_answered(send) == appended, f"{request_id} got another answer when it was sent again"
            ledger.counts.update(resent=1)

    def _until_answered(self, send):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline:
            if client := self._routes.choice(self._replicas).client:
                try:
                    return send(client)
                except KeeplineError as error:
                    if error.reason not in _RETRYABLE:
                        raise
                    self.ledger.counts.update(retries=1)
            time.sleep(0.01)
        raise AssertionError(f"no replica answered for {_PATIENCE_SECONDS} s")
