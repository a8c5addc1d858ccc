"""Every RPC on a short and a long session, and turns on awkward inputs, each against a plain turn in the same run."""

import json
import random
import time
from itertools import count, cycle
from statistics import median

from bench import datasets
from bench.common import arguments, new_id, service, table
from bench.speed import conversation, history, settle
from tests.support import stack
from tests.support.talk import assistant, call, result, user


def ms(work, times=30, between=lambda: None):
    samples = []
    for _ in range(times):
        between()
        started = time.perf_counter()
        work()
        samples.append((time.perf_counter() - started) * 1000)
    return median(samples)


def prepared(client, log, **settings):
    session = client.session(new_id(), **{"max_input_tokens": 4000, "user_id": new_id()} | settings)
    for batch in datasets.groups(log, 5000):
        session.append(batch)
    session.consolidate()
    session.build_context()
    return session


def turn(sessions, pairs):
    def work():
        question, reply = next(pairs)
        next(sessions).build_context(append=[question])
        next(sessions).append([reply])

    return work


def calls(client, session, turns):
    info, numbers, facts = session.info(), count(), []
    return {
        "OpenSession, unchanged": ms(lambda: client.session(session.id, max_input_tokens=4000)),
        "GetSession": ms(session.info),
        "ListSessions": ms(lambda: list(client.sessions(user_id=info.user_id))),
        "ListMessages, the last 100": ms(lambda: list(session.messages(after_seq=info.last_seq - 100))),
        "ListFacts, all": ms(session.facts, 5),
        "SearchMessages": ms(lambda: session.search("a cheap hotel with parking")),
        "BuildContext, no append": ms(session.build_context),
        "CheckReply, a plain sentence": ms(lambda: session.check_reply("Thank you for waiting.")),
        "CheckReply, an unknown id": ms(lambda: session.check_reply("Your reference is ZZ99XQ41.")),
        "PutFact": ms(lambda: facts.append(session.put_fact("entity", "note", f"value {next(numbers)}"))),
        "RetractFact": ms(lambda: session.retract_fact(facts.pop().id)),
        "Consolidate, one turn": ms(session.consolidate, between=lambda: session.append(next(turns))),
        "RewindSession, one turn": ms(
            lambda: session.rewind(info.last_seq + 60), between=lambda: session.append(next(turns))
        ),
        "DeleteSession": ms(session.delete, 1),
    }


def main(args):
    turns, rng = conversation(args.data), random.Random(0)
    chinese = cycle(pair for messages, _, _ in datasets.crosswoz(args.data) for pair in datasets.groups(messages, 2))
    with service() as server, server.client() as client, stack.Process(server.url) as other, other.client() as second:
        short, long = (prepared(client, history(turns, size)) for size in (200, 20_000))
        settle(server)
        costs = calls(client, short, turns), calls(client, long, turns)
        rows = [[name, f"{costs[0][name]:.1f}", f"{costs[1][name]:.1f}"] for name in costs[0]]
        table(["ms a call", "200 messages", "20,000 messages"], *rows)

        def usual(log=None, pairs=turns, **settings):
            return turn(cycle([prepared(client, log or history(pairs, 2000), **settings)]), pairs)

        def tool_step(rows):
            session, numbers = prepared(client, [*history(turns, 200), user("Check every shelf.")]), count()

            def work():
                n = next(numbers)
                session.append([call(f"c{n}")])
                session.build_context(append=[result(f"c{n}", f'{{"page": {n}, "rows": {listing}}}')])

            listing = json.dumps(
                [{"sku": f"SK{rng.randrange(10**6)}", "note": "in stock, aisle four"} for _ in range(rows)]
            )
            return work

        shared = prepared(client, history(turns, 2000))
        orders = [m for n in range(5000) for m in (user(f"Order number {10**9 + n}."), assistant("Noted."))]
        cases = {
            "English, 2,000 messages": usual(),
            "Chinese": usual(pairs=chinese),
            "Anthropic profile": usual(model="claude-sonnet-4-5"),
            "5,000 facts": usual(orders),
            "A budget of 128,000": usual(history(turns, 4000), max_input_tokens=128_000),
            "Each call on the other replica": turn(cycle([shared, second.get_session(shared.id)]), turns),
            "A step of a long tool loop": tool_step(10),
            "A tool result of 1 MB": tool_step(20_000),
        }
        settle(server)
        # In rotation, so that a busy machine slows them all alike.
        rounds = [{name: ms(work, 1 if "MB" in name else 20) for name, work in cases.items()} for _ in range(15)]
        times = {name: median(one[name] for one in rounds) for name in cases}
        plain = next(iter(times.values()))
        table(
            ["Turn", "ms", "Against the first"], *([name, f"{t:.1f}", f"{t / plain:.1f}×"] for name, t in times.items())
        )

        def start():
            with stack.Process(server.url):
                pass

        def export():
            assert stack.keepline("export", shared.id, "--address", server.address).returncode == 0

        commands = {
            "serve, start and stop": start,
            "--help": lambda: stack.keepline("--help"),
            "export, 2,600 messages": export,
        }
        table(["keepline", "s"], *([name, f"{ms(work, 3) / 1000:.2f}"] for name, work in commands.items()))


if __name__ == "__main__":
    main(arguments(__doc__).parse_args())
