"""Whether facts stay true: what was taken back, and promises that nobody made."""

import json
import random
from pathlib import Path

from bench import datasets
from bench.common import arguments, new_id, service, table
from tests.support import providers

CASES = Path(__file__).with_name("cases")
BUDGET = 2000
TURNS_LATER = 60


def _messages(pairs):
    staff = {"role": "assistant", "author": "operator"}
    return [{**(staff if role == "staff" else {"role": role}), "content": text} for role, text in pairs]


def _is_stale(session, case, opening):
    """The context has the old words, with neither the new ones nor a mark that they are superseded."""
    text = providers.text_of(session.build_context(append=[{"role": "user", "content": opening}], trial=True).body)
    text = text.replace(opening, "")
    old = [line for line in text.splitlines() if case["old"] in line and "(since superseded)" not in line]
    return old if case["new"] not in text else []


def taken_back(client, data, name, verbose):
    """Real dialogues in the case's language come between the words and after them, and compete for room."""
    rng = random.Random(0)
    filler = {True: [d[0] for d in datasets.multiwoz(data)], False: [d[0] for d in datasets.crosswoz(data)]}
    stale = {f"{TURNS_LATER} turns later": [], "When asked about it": [], "In the next session": []}
    for line in (CASES / f"taken_back_{name}.jsonl").read_text("utf-8").splitlines():
        case, user = json.loads(line), new_id()
        english = sum(map(str.isascii, case["first"][0][1])) > len(case["first"][0][1]) * 0.9
        others = [
            m
            for log in rng.sample(filler[english], 40)
            for m in log
            if case["old"] not in "".join(x["content"] for x in log)
        ]
        gap = 2 * case["gap"]
        session = client.session(new_id(), user_id=user, max_input_tokens=BUDGET)
        session.append(_messages(case["first"]) + others[:gap] + _messages(case["later"]))
        session.append(others[gap : gap + 2 * TURNS_LATER])
        session.consolidate()
        question = (
            f"Remind me, what did we say about {case['old']}?" if english else f"之前说的{case['old']}是怎么回事？"
        )
        following = client.session(new_id(), user_id=user, max_input_tokens=BUDGET)
        found = [
            _is_stale(session, case, "OK then."),
            _is_stale(session, case, question),
            _is_stale(following, case, "Hi again."),
        ]
        for column, lines in zip(stale.values(), found, strict=True):
            column.append(bool(lines))
        if verbose and any(found):
            print(case["gap"], case["first"], case["later"], *found, sep="\n  ")
    table(
        [f"Stale contexts, {name}", "Cases"], *([when, f"{sum(hits)} of {len(hits)}"] for when, hits in stale.items())
    )


def false_promises(client, data, half, verbose):
    """In advice chats and coding runs next to no promise is made."""
    histories = [question["sittings"] for question in datasets.half(datasets.longmemeval(data), half)[:12]]
    kinds = {
        "Advice chats": [sitting for history in histories for sitting in history],
        "Coding runs": datasets.half(datasets.coding_runs(data), half),
    }
    rows = []
    for kind, logs in kinds.items():
        replies = promises = 0
        for log in logs:
            session = client.session(new_id(), max_input_tokens=100_000)
            session.append(log)
            found = [fact for fact in session.facts(history=True) if fact.kind == "promise"]
            replies += sum(message["role"] == "assistant" for message in log)
            promises += len(found)
            for fact in found if verbose else ():
                print(fact.value)
        rows.append([kind, replies, promises, f"{1000 * promises / replies:.1f}"])
    table([f"False promises, {half}", "Replies", "Promises", "In 1,000"], *rows)


if __name__ == "__main__":
    parser = arguments(__doc__, "taken-back", "promises")
    parser.add_argument("--half", choices=datasets.HALVES, default="held_out")
    parser.add_argument("--verbose", action="store_true", help="print each failure")
    args = parser.parse_args()
    with service() as process, process.client() as client:
        if "taken-back" in args.only:
            taken_back(client, args.data, args.half, args.verbose)
        if "promises" in args.only:
            false_promises(client, args.data, args.half, args.verbose)
