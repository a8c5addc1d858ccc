"""What survives in the context, beside LangChain's trim_messages at the same budget."""

import re
from dataclasses import dataclass, field
from statistics import mean

from bench import datasets
from bench.common import arguments, cost, new_id, service, share, table, trimmed
from keepline import BudgetError
from tests.support import providers, stack

ID_LIKE = re.compile(r"\b(?=\w*\d)\w{6,}\b")
CACHED_PRICE, LEAST_CACHED = 0.1, 1024


@dataclass
class Score:
    faults: list = field(default_factory=list)
    identifiers: list = field(default_factory=list)
    billed: list = field(default_factory=list)
    previous_turn: list = field(default_factory=list)
    last: list = field(default_factory=list)

    def add(self, context, history, reply, budget):
        text, said = providers.text_of(context), [m for m in history if m["role"] == "user"]
        whole = history[0]["content"] in text and any(m.get("content") == said[-1]["content"] for m in context)
        self.faults.append(not (whole and 3 + sum(map(cost, context)) <= budget and accepted(context)))
        earlier = providers.text_of(history)
        for call in reply.get("tool_calls", ()):
            wanted = set(ID_LIKE.findall(call["function"]["arguments"]))
            self.identifiers += [value in text for value in wanted if value in earlier]
        self.previous_turn.append(len(said) < 2 or said[-2]["content"] in text)

        same = next((i for i, pair in enumerate(zip(context, self.last, strict=False)) if pair[0] != pair[1]), None)
        cached = sum(map(cost, context[: min(len(context), len(self.last)) if same is None else same]))
        total = 3 + sum(map(cost, context))
        self.billed.append(total - (1 - CACHED_PRICE) * cached * (cached >= LEAST_CACHED))
        self.last = context


def accepted(messages):
    try:
        providers.check({"messages": messages})
    except (AssertionError, IndexError, ValueError):
        return False
    return True


def replay(client, runs, joined, budget):
    """Builds before every assistant message. Returns Keepline's score and the peer's."""
    ours, peer = Score(), Score()
    for group in datasets.groups(runs, joined):
        system = group[0]["traj"][0]
        log = [system, *(message for run in group for message in run["traj"][1:])]
        session = client.session(new_id(), system=system["content"], max_input_tokens=budget)
        ours.last, peer.last, stored = [], [], 1
        for position, reply in enumerate(log):
            if reply["role"] == "assistant":
                try:
                    context = session.build_context(append=log[stored:position]).messages
                except BudgetError:
                    context = []
                stored = position
                ours.add(context, log[:position], reply, budget)
                peer.add(for_provider(trimmed(log[:position], budget)), log[:position], reply, budget)
    return ours, peer


def for_provider(messages):
    """The peer is not blamed for what the recorded runs themselves get wrong: empty results and reused ids."""
    fixed, calls = [], 0
    for message in messages:
        if "tool_calls" in message:
            calls += 1
            message = message | {"tool_calls": [c | {"id": f"{c['id'][:30]}{calls}"} for c in message["tool_calls"]]}
        elif message["role"] == "tool":
            call_id = f"{message['tool_call_id'][:30]}{calls}"
            message = message | {"tool_call_id": call_id, "content": message["content"] or "-"}
        fixed.append(message)
    return fixed


def agent_runs(client, data):
    runs = datasets.tau_runs(data)
    short, long = replay(client, runs, 1, 2500), replay(client, runs, 10, 6000)
    billed = [mean(score.billed) for score in long]
    table(
        ["tau-bench", "Keepline", "trim_messages"],
        ["Faults at 2,500", *(f"{sum(score.faults)} of {len(score.faults):,}" for score in short)],
        ["Identifiers at 2,500", *(share(score.identifiers) for score in short)],
        ["Faults at 6,000", *(f"{sum(score.faults)} of {len(score.faults):,}" for score in long)],
        ["Identifiers at 6,000", *(share(score.identifiers) for score in long)],
        ["Previous turn present at 6,000", *(share(score.previous_turn) for score in long)],
        ["Billed input per call at 6,000", f"{billed[0]:,.0f} ({billed[0] / billed[1]:.2f}×)", f"{billed[1]:,.0f}"],
    )


def key_values(client, data):
    rows = []
    for name, dialogues in (
        ("MultiWOZ references", datasets.multiwoz(data)),
        ("CrossWOZ phones", datasets.crosswoz(data)),
    ):
        ours, peer = [], []
        for group in datasets.groups(dialogues, 20):
            log = [message for dialogue in group for message in dialogue[0]]
            question = [{"role": "user", "content": "OK."}]
            session = client.session(new_id(), max_input_tokens=2000)
            session.append(log)
            session.consolidate()
            contexts = session.build_context(append=question).messages, trimmed(log + question, 2000)
            for found, context in zip((ours, peer), contexts, strict=True):
                text = providers.text_of(context)
                found += [value in text for dialogue in group for value in dialogue[1]]
        rows.append([name, share(ours), share(peer)])
    table(["Key values at 2,000", "Keepline", "trim_messages"], *rows)


def round_trip(process, data):
    """Every run goes in, comes back identical after a restart, and yields a context within 4,000 tokens."""
    runs = {new_id(): run["traj"] for run in datasets.tau_runs(data)}
    with stack.Process(process.url) as first, first.client() as client:
        for name, log in runs.items():
            client.session(name, max_input_tokens=4000).append(log)
    with stack.Process(process.url) as second, second.client() as client:
        sessions = {name: client.get_session(name) for name in runs}
        same = sum([m.to_dict() for m in sessions[name].messages()] == log for name, log in runs.items())
        contexts = [session.build_context().messages for session in sessions.values()]
    fits = sum(providers.count(context) <= 4000 and accepted(context) for context in contexts)
    table(["tau-bench runs", "Identical after a restart", "Accepted within 4,000"], [len(runs), same, fits])


if __name__ == "__main__":
    args = arguments(__doc__, "agents", "values", "round-trip").parse_args()
    with service() as process, process.client() as client:
        if "agents" in args.only:
            agent_runs(client, args.data)
        if "values" in args.only:
            key_values(client, args.data)
        if "round-trip" in args.only:
            round_trip(process, args.data)
