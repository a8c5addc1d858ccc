"""LongMemEval: whether a question brings back all its evidence, from one long session and from a user's many."""

from collections import defaultdict

from rank_bm25 import BM25Okapi

from bench import datasets
from bench.common import arguments, new_id, service, share, table
from bench.recall_quality import flat, plain_bm25, words
from tests.support import providers

# A reply counts as present with so many letters of it in a row.
REPLY_CHARS = 200


def has_evidence(question, context):
    text = flat(providers.text_of(context)).replace("‹", "«").replace("›", "»")

    def present(message):
        said = flat(message["content"])
        if message["role"] == "user" or len(said) <= REPLY_CHARS:
            return said in text
        return any(said[start : start + REPLY_CHARS] in text for start in range(0, len(said) - REPLY_CHARS, 10))

    return all(map(present, question["evidence"]))


def store(client, question, name):
    """The sittings as one session, and as one session each of the user `name`."""
    whole = client.session(name)
    for number, sitting in enumerate(question["sittings"]):
        whole.append(sitting)
        client.session(f"{name}-{number}", user_id=name).append(sitting)
    whole.consolidate()


def contexts(client, question, name):
    asked = [question["question"]]
    whole, new = client.get_session(name), client.session(f"{name}-new", user_id=name)
    return {
        "8,000": whole.build_context(asked, trial=True).messages,
        "4,000": whole.build_context(asked, trial=True, max_input_tokens=4000).messages,
        "Across sessions, 8,000": new.build_context(asked, trial=True).messages,
    }


def evidence(client, questions):
    found = defaultdict(list)
    for question in questions:
        store(client, question, name := new_id())
        built = contexts(client, question, name)
        log = [message for sitting in question["sittings"] for message in sitting]
        index = BM25Okapi([words(message["content"]) or ["-"] for message in log])
        built |= {f"Plain BM25, {n:,}": plain_bm25(index, log, question["question"], n) for n in (8000, 4000)}
        for kind in ("all", question["type"]):
            found[kind].append([has_evidence(question, context) for context in built.values()])
    rows = ([kind, len(hits), *map(share, zip(*hits, strict=True))] for kind, hits in sorted(found.items()))
    table(["LongMemEval", "Count", *built], *rows)


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--half", choices=datasets.HALVES, default="held_out")
    parser.add_argument("--embedding-model", default="")
    args = parser.parse_args()
    with service(embedding_model=args.embedding_model, recall_timeout=30) as process, process.client() as client:
        evidence(client, [q for q in datasets.half(datasets.longmemeval(args.data), args.half) if q["evidence"]])
