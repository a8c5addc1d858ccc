"""The reply check on real and altered replies, and a sample of rule facts to read for junk."""

import random
import re

from bench import datasets
from bench.common import arguments, new_id, service, table
from tests.support import providers

# The alterations choose their targets without the rules under test, so that a blind spot counts as a miss.
_IDENTIFIER = re.compile(r"\b(?=\w*\d)(?=\w*[A-Za-z])\w{6,}\b|\b\d{7,}\b")
_DOLLARS = re.compile(r"\$(\d+(?:,\d{3})*)")
_PAYOUT_WORD = re.compile(r"refund|compensat|certificate|voucher|reimburs|discount", re.IGNORECASE)
_SENTENCE = re.compile(r"(?:[^.!?\n]|\.(?=\S))+[.!?]?")


def alter_identifier(reply: str, known: str, rng: random.Random) -> str | None:
    """The reply with one digit of one identifier changed, to a value that is not in `known`."""
    targets = list(_IDENTIFIER.finditer(reply))
    if not targets:
        return None
    target = rng.choice(targets)
    word = target[0]
    places = [index for index, char in enumerate(word) if char.isdigit()]
    variants = [word[:index] + digit + word[index + 1 :] for index in places for digit in "0123456789"]
    fresh = [variant for variant in variants if variant not in known and variant != word]
    return reply[: target.start()] + rng.choice(fresh) + reply[target.end() :] if fresh else None


def alter_payout(reply: str, rng: random.Random) -> str | None:
    """The reply with one amount raised: in a sentence about a payout, the nearest to the word for it."""
    targets = []
    for sentence in _SENTENCE.finditer(reply):
        word = _PAYOUT_WORD.search(reply, *sentence.span())
        sums = list(_DOLLARS.finditer(reply, *sentence.span()))
        if word and sums:
            targets.append(min((abs(amount.start() - word.start()), amount.span(1)) for amount in sums)[1])
    if not targets:
        return None
    start, end = rng.choice(targets)
    return f"{reply[:start]}{int(reply[start:end].replace(',', '')) + rng.randint(1, 499)}{reply[end:]}"


def reply_check(client, data, rng):
    """On the successful tau-bench runs. An altered reply is caught only by a finding that the real one lacks."""
    # Two halves, so that a change can be tuned on one and judged on the other.
    flagged = {name: ([], []) for name in ("Real replies", "With an identifier altered", "With a payout altered")}
    for number, log in enumerate(run["traj"] for run in datasets.tau_runs(data) if run["reward"] == 1):
        real, *altered = (halves[number % 2] for halves in flagged.values())
        session = client.session(new_id())
        for position, message in enumerate(log):
            if message["role"] == "assistant" and (reply := message["content"]):
                found = {finding.text for finding in session.check_reply(reply).findings}
                real.append(bool(found))
                known = providers.text_of(log[:position])
                for _ in range(5):
                    drafts = alter_identifier(reply, known, rng), alter_payout(reply, rng)
                    for draft, caught in zip(drafts, altered, strict=True):
                        if draft:
                            caught.append(any(f.text not in found for f in session.check_reply(draft).findings))
            session.append([message])
    rows = ([name, *map(_share, (even + odd, even, odd))] for name, (even, odd) in flagged.items())
    table(["CheckReply", "Flagged", "Even runs", "Odd runs"], *rows)


def _share(hits: list[bool]) -> str:
    return f"{sum(hits)} of {len(hits)} ({sum(hits) / len(hits):.1%})"


def sample(client, data, rng):
    logs = [run["traj"] for run in datasets.tau_runs(data)]
    logs += [entry[0] for read in (datasets.multiwoz, datasets.crosswoz, datasets.locomo) for entry in read(data)]
    facts = []
    for log in logs:
        session = client.session(new_id())
        session.append(log)
        facts += session.facts()
    print(f"100 of {len(facts):,} facts")
    for fact in rng.sample(facts, 100):
        print(fact.source, fact.key, repr(fact.value), "" if fact.value == fact.quote else repr(fact.quote))


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sample", action="store_true", help="print 100 random facts instead")
    args = parser.parse_args()
    with service() as process, process.client() as client:
        (sample if args.sample else reply_check)(client, args.data, random.Random(args.seed))
