"""Times each page of the inspector on a short and on a long session.

    python -m bench.inspector

Both have a fact in every third message, and a recorded build for every turn.
"""

import argparse
import statistics
import time

import httpx

from tests.support import stack

# Ten thousand real builds would take most of the run, so the latest one's record stands for the others.
COPY_BUILDS = """
INSERT INTO keepline.builds (session_pk, last_seq, turn, input_tokens, history_tokens, built_at, report)
SELECT m.session_pk, m.seq, m.turn, b.input_tokens, b.history_tokens, b.built_at,
       (b.report::jsonb || jsonb_build_object('last_seq', m.seq))::json
FROM keepline.sessions s JOIN keepline.builds b ON b.session_pk = s.pk
JOIN keepline.messages m ON m.session_pk = s.pk AND m.role = 'user' AND m.seq < b.last_seq
WHERE s.id = $1
"""
RECORDED = "SELECT 1 FROM keepline.builds b JOIN keepline.sessions s ON s.pk = b.session_pk WHERE s.id = $1"
QUESTION = "What did I say earlier about the tent pole?"


def message(seq):
    topic = ("tent pole", "sleeping bag", "帐篷的防风绳", "stove", "rain jacket")[seq % 5]
    text = f"About the {topic}: it has been on my mind since the last trip, when the weather turned in the hills."
    text += f" The order number is NW-{48_000_000 + seq}." * (seq % 3 == 0)
    return {"role": "user" if seq % 2 else "assistant", "content": text}


def fill(server, client, size):
    """Returns the session's id and how many facts it has."""
    session = client.session(f"inspector-{size}-{time.time_ns()}", system="Be brief.", max_input_tokens=4000)
    for first in range(1, size - 1, 1000):
        session.append([message(seq) for seq in range(first, min(first + 1000, size - 1))])
    session.consolidate()
    session.build_context([{"role": "user", "content": QUESTION}])
    session.append([message(size)])
    for _ in range(20):
        session.check_reply("I will refund you $450.")
    stack.eventually(lambda: server.sql(RECORDED, session.id))
    server.sql(COPY_BUILDS, session.id)
    return session.id, len(session.facts())


def pages(size):
    """Each page's path and parameters."""
    return {
        "sessions": ("/", {}),
        "overview": ("/session", {}),
        "transcript": ("/transcript", {}),
        "transcript, at a turn": ("/transcript", {"turn": size // 4}),
        "search": ("/search", {"q": "tent pole"}),
        "message": ("/message", {"seq": size // 2}),
        "facts": ("/facts", {}),
        "facts, searched": ("/facts", {"q": "NW-48000003"}),
        "fact": ("/fact", {"fact": 1}),
        "contexts": ("/contexts", {}),
        "context": ("/context", {"seq": size - 1}),
        "trial": ("/trial", {"budget": 2000, "question": QUESTION}),
        "flagged replies": ("/flagged", {}),
    }


def measure(server, sizes=(200, 20_000), repeats=15):
    """Returns the facts in each session, and each page's median milliseconds in each session."""
    with server.client() as client:
        ids, facts = zip(*(fill(server, client, size) for size in sizes), strict=True)
    medians = {}
    with httpx.Client(base_url=server.http, trust_env=False, timeout=30) as http:

        def took(page, size, id):
            path, params = pages(size)[page]
            return http.get(path, params=params | {"id": id}).raise_for_status().elapsed.total_seconds() * 1000

        for page in pages(0):
            # The sizes take turns, so that other load on the machine falls on both.
            rounds = [[took(page, size, id) for size, id in zip(sizes, ids, strict=True)] for _ in range(repeats)]
            medians[page] = [statistics.median(times) for times in zip(*rounds, strict=True)]
    return facts, medians


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sizes", type=int, nargs=2, default=(200, 20_000), help="even numbers of messages")
    sizes = parser.parse_args().sizes
    with stack.postgres() as postgres, stack.database(postgres) as url, stack.Process(url) as server:
        facts, medians = measure(server, sizes)
    columns = [f"{size:,} messages, {count:,} facts" for size, count in zip(sizes, facts, strict=True)]
    print(f"| Page | {' | '.join(columns)} | Ratio |\n|---|---|---|---|")
    for page, (short, long) in medians.items():
        print(f"| {page} | {short:.1f} ms | {long:.1f} ms | {long / short:.1f} |")


if __name__ == "__main__":
    main()
