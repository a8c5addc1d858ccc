"""Keepline at default settings beside the in-process peers: one run, one Postgres, durable commits."""

import asyncio
import json
import random
import tempfile
import time
from itertools import cycle, islice
from statistics import mean, median

import psutil

from bench import datasets
from bench.common import Runs, arguments, new_id, p99, service, table
from bench.contenders import BUDGET, everyone
from tests.support import stack

# For each length, how many sessions share the timed turns. More sessions keep a short history short.
SIZES = {20: 30, 200: 12, 2000: 6}
TURNS = 300
CONCURRENT_SESSIONS, ROUND_SECONDS = 32, 3


def conversation(data):
    """An endless stream of real turns: task dialogues and casual chat, as (question, reply) pairs."""
    chats = [messages for messages, _ in datasets.locomo(data)]
    pieces = datasets.groups((message for chat in chats for message in chat), 12)
    mixed = [m for (task, _), chat in zip(datasets.multiwoz(data), cycle(pieces)) for m in task + chat]
    texts = cycle(message["content"] for message in mixed[: len(mixed) // 2 * 2])
    while True:
        yield {"role": "user", "content": next(texts)}, {"role": "assistant", "content": next(texts)}


def history(turns, messages):
    return [message for pair in islice(turns, messages // 2) for message in pair]


async def timed(work):
    started = time.perf_counter()
    await work
    return (time.perf_counter() - started) * 1000


def settle(server):
    """Lets the worker and Postgres finish with the set-up, so that nobody is timed against it."""
    due = "SELECT FROM keepline.sessions WHERE last_turn - consolidated_turn > 40 OR leased_until > now()"
    stack.eventually(lambda: not server.sql(due), 600)
    server.sql("VACUUM ANALYZE")
    server.sql("CHECKPOINT")


async def latency(server, ours, peers, turns, medians, tails):
    """The contenders take turns on the same text, a session each at a time, in an order that is drawn each time."""
    contenders, rng = ours + peers, random.Random()
    for size, count in SIZES.items():
        scripts = [(history(turns, size), list(islice(turns, TURNS // count + 1))) for _ in range(count)]
        sessions = [[await contender.start(past) for contender in contenders] for past, _ in scripts]
        settle(server)
        samples = {contender.name: [] for contender in contenders}
        for (_, script), own in zip(scripts, sessions, strict=True):
            for contender, session in rng.sample(list(zip(contenders, own, strict=True)), len(own)):
                assert await contender.turn(session, *script[0])
                samples[contender.name] += [await timed(contender.turn(session, *pair)) for pair in script[1:]]

        column, fastest = f"{size:,} messages", min((samples[peer.name] for peer in peers), key=median)
        for runs, of in ((medians, median), (tails, p99)):
            for name, ms in samples.items():
                runs.add(name, column, of(ms))
            for one in ours:
                runs.add_ratio(f"Speed of {one.name}", column, of(fastest) / of(samples[one.name]))


async def turns_a_second(contender, sessions, turns):
    """Each session takes turns as fast as it can."""
    done, started = 0, time.perf_counter()

    async def talk(session):
        nonlocal done
        while time.perf_counter() < started + ROUND_SECONDS:
            await contender.turn(session, *next(turns))
            done += 1

    await asyncio.gather(*map(talk, sessions))
    return done / (time.perf_counter() - started)


async def throughput(server, contenders, turns, runs):
    """Sessions of 200 messages. Keepline is the first contender."""
    pasts, rates = [history(turns, 200) for _ in range(CONCURRENT_SESSIONS)], []
    for contender in contenders:
        sessions = [await contender.start(past) for past in pasts]
        for session in sessions:
            await contender.turn(session, *next(turns))
        settle(server)
        rates.append(await turns_a_second(contender, sessions, turns))
        runs.add(contender.name, "Turns a second", rates[-1])
    runs.add_ratio("Keepline against the best peer", "Turns a second", rates[0] / max(rates[1:]))


async def flatness(server, keepline, turns, times):
    """A turn at 100,000 messages against one at 200, with recall and without it."""
    runs = Runs("100,000 messages against 200")
    # The long history has to repeat itself, so it is made of other text than the timed turns.
    past = cycle(list(islice(turns, 4000)))
    long = await keepline.start(history(past, 100_000))
    for _ in range(times):
        for recall, row in (("auto", "Default settings"), ("off", "With recall off")):
            shorts = [await keepline.start(history(past, 200)) for _ in range(SIZES[200])]
            for session in (long, *shorts):
                keepline.blocking.session(session.id, recall=recall).build_context()
            settle(server)
            at_200, at_100_000 = [], []
            for short, pair in zip(cycle(shorts), islice(turns, TURNS)):
                at_200.append(await timed(keepline.turn(short, *pair)))
                at_100_000.append(await timed(keepline.turn(long, *pair)))
            for column, of in (("Median turn", median), ("Mean turn", mean)):
                runs.add_ratio(row, column, of(at_100_000) / of(at_200))
    runs.show()


async def importing(server, llama_index, turns):
    """The `keepline import` command, start-up included, against `Memory.aput_messages` in this process."""
    rows = []
    for size in (10_000, 100_000):
        log = history(turns, size)
        with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
            json.dump(log, file)
            file.flush()
            started = time.perf_counter()
            done = stack.keepline("import", file.name, "--session", new_id(), "--address", server.address)
            ours = time.perf_counter() - started
            assert done.returncode == 0, done.stderr
        settle(server)
        started = time.perf_counter()
        memory = await llama_index.start(log[:1000])
        for first in range(1000, size, 1000):
            await memory.aput_messages(list(map(llama_index.message, log[first : first + 1000])))
        peer = time.perf_counter() - started
        rows.append([f"{size:,}", f"{ours:.2f}", f"{ours / size * 1e6:.0f}", f"{peer:.1f}", f"{peer / ours:.1f}×"])
    table(["Messages imported", "Keepline, s", "µs a message", "LlamaIndex, s", "Ratio"], *rows)


def footprint(url, turns):
    """The peak resident size of a server, with its worker, that goes twice through 10,000 sessions."""
    with stack.Process(url) as server, server.client() as client:
        process, peak = psutil.Process(server.process.pid), 0
        sessions = []
        for number in range(20_000):
            if number < 10_000:
                sessions.append(client.session(new_id(), max_input_tokens=BUDGET))
            question, _ = next(turns)
            sessions[number % 10_000].build_context(append=[*history(turns, 60 if number < 10_000 else 2), question])
            peak = max(peak, process.memory_info().rss) if number % 50 == 0 else peak
    table(["Sessions of 60 messages", "Peak resident size"], ["10,000", f"{peak / 1e6:.0f} MB"])


async def main(args):
    turns = conversation(args.data)
    with service() as server:
        async with everyone(server) as (ours, peers):
            if "latency" in args.only:
                medians, tails = Runs("Median turn, ms"), Runs("p99 turn, ms")
                for _ in range(args.runs):
                    await latency(server, ours, peers, turns, medians, tails)
                medians.show()
                tails.show()
            if "throughput" in args.only:
                rates = Runs(f"{CONCURRENT_SESSIONS} sessions at once")
                for _ in range(args.runs):
                    await throughput(server, [ours[1], *peers], turns, rates)
                rates.show()
            if "flatness" in args.only:
                await flatness(server, ours[0], turns, args.runs)
            if "import" in args.only:
                await importing(server, peers[1], turns)
    if "memory" in args.only:
        with stack.postgres() as postgres, stack.database(postgres) as url:
            footprint(url, turns)


if __name__ == "__main__":
    parser = arguments(__doc__, "latency", "throughput", "flatness", "import", "memory", runs=5)
    asyncio.run(main(parser.parse_args()))
