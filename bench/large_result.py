"""What a tool result of 1 MB costs its caller, in ordinary turns, and what it costs another caller meanwhile."""

import json
import multiprocessing
import random
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import count, islice
from statistics import median

from bench.common import Runs, arguments, new_id, p99, service
from bench.contenders import BUDGET
from bench.speed import conversation, history, settle
from keepline import Client
from tests.support.talk import call, result, user

RESULT_CHARS = 1_000_000
RESULTS, TURNS_ALONE = 12, 300


def kinds(turns, rng):
    rows = [{"sku": f"SK{rng.randrange(10**6)}", "note": "in stock, aisle four"} for _ in range(20_000)]
    log = (f"12:{n % 60:02} INFO GET /items/{rng.randrange(10**6)} took {rng.randrange(900)} ms" for n in range(25_000))
    prose = (message["content"] for message in history(turns, 12_000))
    return {
        "JSON": json.dumps({"page": "PAGE", "rows": rows}),
        "A log": "\n".join(["PAGE", *log])[:RESULT_CHARS],
        "Prose": "\n".join(["PAGE", *prose])[:RESULT_CHARS],
    }


def send_results(address, text):
    """One after another, with no pause. It runs in a process of its own, as another caller would."""
    samples = []
    with Client(address) as client:
        session = client.session(new_id(), max_input_tokens=BUDGET)
        session.append([user("Check every shelf.")])
        for page in range(RESULTS):
            step = [call(f"c{page}"), result(f"c{page}", text.replace("PAGE", str(page), 1))]
            started = time.perf_counter()
            session.build_context(append=step)
            samples.append(time.perf_counter() - started)
    return samples


def take_turns(session, turns, is_done):
    samples = []
    for number in count():
        if is_done(number):
            return samples
        question, reply = next(turns)
        started = time.perf_counter()
        session.build_context(append=[question])
        session.append([reply])
        samples.append(time.perf_counter() - started)


def main(args):
    turns, runs = conversation(args.data), Runs("A tool result of 1 MB")
    texts = kinds(turns, random.Random(0))
    other = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    with other, service() as server, server.client() as client:

        def bystander():
            session = client.session(new_id(), max_input_tokens=BUDGET)
            session.build_context(append=[*history(turns, 200), next(islice(turns, 1))[0]])
            settle(server)
            return session

        other.submit(send_results, server.address, "PAGE").result()
        for _ in range(args.runs):
            for kind, text in texts.items():
                alone = take_turns(bystander(), turns, lambda number: number == TURNS_ALONE)
                cost = median(other.submit(send_results, server.address, text).result())
                session, sending = bystander(), other.submit(send_results, server.address, text)
                beside = take_turns(session, turns, lambda _, sending=sending: sending.done())
                runs.add(kind, "ms", cost * 1000)
                runs.add_ratio(kind, "Against a turn", cost / median(alone))
                runs.add_ratio(kind, "Another caller's median", median(beside) / median(alone))
                runs.add_ratio(kind, "Another caller's p99", p99(beside) / p99(alone))
    runs.show()


if __name__ == "__main__":
    main(arguments(__doc__, runs=5).parse_args())
