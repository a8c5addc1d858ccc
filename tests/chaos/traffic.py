"""Writers that share sessions, and a ledger of what they were told is stored."""

import json
import random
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
_ANSWERED = ("I will send a new door for order {n} by Friday.", "已为您登记，工单号 {n}。", "Thanks for waiting.")
# The empty reason means that no server answered.
_RETRYABLE = ("", "DATABASE_UNAVAILABLE", "OVERLOADED")
_PATIENCE_SECONDS = 120


@dataclass
class Ledger:
    # For each session, the first seq and the messages of every acknowledged append.
    acknowledged: defaultdict = field(default_factory=lambda: defaultdict(list))
    counts: Counter = field(default_factory=Counter)
    fullest: float = 0


def open_sessions(client, how_many, ledger):
    """Returns each session's budget."""
    budgets = {f"chaos-{number}": _BUDGETS[number % len(_BUDGETS)] for number in range(how_many)}
    for number, (name, budget) in enumerate(budgets.items()):
        session = client.session(
            name,
            user_id=f"user-{number // 2}",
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

    def run(self, stop):
        while not stop.is_set():
            self._turn(self._random.choice(list(self._budgets)))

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
