"""What the model needs next in long coding runs and in chats with long replies, beside plain trimming."""

import json
import re
from collections import defaultdict
from statistics import mean

from bench import datasets
from bench.common import arguments, cost, new_id, service, share, table
from bench.context_quality import Score, for_provider
from tests.support import providers

NAME = re.compile(r"\b(?:[a-z][a-z0-9]*(?:_[a-z0-9]+)+|(?:[A-Z][a-z0-9]+){2,})\b")
# A path or a command is recognisable by so much of its start.
RECOGNISABLE_CHARS = 60
USER_MESSAGES = 6


def _arguments(message):
    return [json.loads(call["function"]["arguments"]) for call in message.get("tool_calls") or ()]


def _readable(messages):
    """As a model reads them: arguments without JSON's escapes, and white space as single spaces."""
    values = (str(value) for message in messages for call in _arguments(message) for value in call.values())
    return " ".join(" ".join([providers.text_of(messages), *values]).split())


def latest_whole_steps(history, budget):
    """The peer: the system prompt, the task, and as many of the latest steps as fit."""
    first, spent = len(history), 3 + sum(map(cost, history[:2]))
    for position in range(len(history) - 1, 1, -1):
        spent += cost(history[position])
        if spent > budget:
            break
        if history[position]["role"] != "tool":
            first = position
    return history[:2] + history[first:]


def needs(history, reply):
    """For each measure, the things that a context should have. Each thing is a list of texts."""
    earlier, calls = _readable(history), [call for message in history for call in _arguments(message)]
    following = _arguments(reply)
    names = {name for call in following for name in NAME.findall(" ".join(map(str, call.values())))}
    edits = [
        [" ".join(line.split()) for line in call["old_str"].splitlines()] for call in following if call.get("old_str")
    ]
    actions = {" ".join(str(call.get("path") or call.get("command", "")).split()) for call in calls} - {""}
    edited = {call["path"] for call in calls if "path" in call and call.get("command") != "view"}
    return {
        "Names": [[name] for name in names if name in earlier],
        "Edit text": [lines for lines in edits if all(line in earlier for line in lines)],
        "Actions": [[action if action[0] == "/" else action[:RECOGNISABLE_CHARS]] for action in actions],
        "Files": [[path] for path in edited],
    }


def coding(client, runs, budget):
    scores, found = (Score(), Score()), (defaultdict(list), defaultdict(list))
    overflowed = []
    for log in runs:
        session, stored = client.session(new_id(), system=log[0]["content"], max_input_tokens=budget), 1
        for score in scores:
            score.last = []
        for position, reply in enumerate(log):
            if reply["role"] != "assistant":
                continue
            history = log[:position]
            contexts = session.build_context(append=log[stored:position]).messages, latest_whole_steps(history, budget)
            stored = position
            overflowed.append(sum(map(cost, history)) > budget)
            wanted = needs(history, reply) if overflowed[-1] else {}
            for context, score, hits in zip((contexts[0], for_provider(contexts[1])), scores, found, strict=True):
                score.add(context, history, reply, budget)
                text = _readable(context) if wanted else ""
                for measure, things in wanted.items():
                    hits[measure] += [all(piece in text for piece in thing) for thing in things]
    billed = [mean(bill for bill, counts in zip(score.billed, overflowed, strict=True) if counts) for score in scores]
    table(
        [f"Coding runs at {budget:,}", "Keepline", "Trimming"],
        ["Faults", *(f"{sum(score.faults)} of {len(score.faults):,}" for score in scores)],
        *(
            [f"{measure} ({len(found[0][measure]):,})", *(share(hits[measure]) for hits in found)]
            for measure in found[0]
        ),
        ["Billed input per call", f"{billed[0]:,.0f} ({billed[0] / billed[1]:.2f}×)", f"{billed[1]:,.0f}"],
    )


def long_chat(client, questions, budget=8000, turns=120):
    score, whole, billed = Score(), [], []
    for question in questions:
        log = [message for sitting in question["sittings"] for message in sitting][: 2 * turns]
        session, stored, score.last = client.session(new_id(), max_input_tokens=budget), 0, []
        for position, message in enumerate(log, 1):
            if message["role"] == "user" and cost(message) < budget // 2:
                context = session.build_context(append=log[stored:position]).messages
                stored = position
                score.add(context, log[:position], {}, budget)
                if sum(map(cost, log[:position])) > budget:
                    billed.append(score.billed[-1])
                    before = [one for one in log[: position - 1] if one["role"] == "user"][-USER_MESSAGES:]
                    if sum(map(cost, before)) < budget / 3:
                        sent = [one["content"] for one in context]
                        whole.append(all(one["content"] in sent for one in before))
    table(
        [f"Long chat at {budget:,}", "Keepline"],
        [f"Turns with the {USER_MESSAGES} previous user messages whole ({len(whole):,})", share(whole)],
        ["Billed input, as a share of the budget", f"{mean(billed) / budget:.2f}"],
    )


if __name__ == "__main__":
    parser = arguments(__doc__, "coding", "chat")
    parser.add_argument("--half", choices=datasets.HALVES, default="held_out")
    parser.add_argument("--budgets", type=int, nargs="+", default=[8000, 16_000])
    args = parser.parse_args()
    with service() as process, process.client() as client:
        for budget in args.budgets if "coding" in args.only else ():
            coding(client, datasets.half(datasets.coding_runs(args.data), args.half), budget)
        if "chat" in args.only:
            long_chat(client, datasets.half(datasets.longmemeval(args.data), args.half)[:10])
