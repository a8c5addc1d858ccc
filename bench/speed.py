"""Keepline at default settings beside the in-process peers: one run, one Postgres, durable commits."""

import asyncio
import json
import random
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path
from statistics import mean, median, quantiles

import psutil

from bench import datasets
from bench.common import arguments, new_id, service, table
from bench.contenders import BUDGET, everyone
from tests.support import stack

SIZES = (20, 200, 2000)
SESSIONS, TURNS = 40, 10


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


async def latency(server, contenders, turns):
    """The contenders take turns on the same text, a session each at a time, in an order that is drawn each time."""
    results, rng = {}, random.Random(0)
    for size in SIZES:
        scripts = [(history(turns, size), list(islice(turns, TURNS + 1))) for _ in range(SESSIONS)]
        sessions = [[await contender.start(past) for contender in contenders] for past, _ in scripts]
        settle(server)
        samples = {contender.name: [] for contender in contenders}
        for (_, script), own in zip(scripts, sessions, strict=True):
            for contender, session in rng.sample(list(zip(contenders, own, strict=True)), len(own)):
                assert await contender.turn(session, *script[0])
                samples[contender.name] += [await timed(contender.turn(session, *pair)) for pair in script[1:]]
        results[size] = {name: (median(ms), quantiles(ms, n=100)[98]) for name, ms in samples.items()}

    names = [contender.name for contender in contenders]
    rows = [[name, *("{:.2f} / {:.1f}".format(*results[size][name]) for size in SIZES)] for name in names]
    for name in names[:3]:
        best = [min(results[size][peer] for peer in names[3:]) for size in SIZES]
        ratios = [
            (p50 / results[size][name][0], p99 / results[size][name][1])
            for size, (p50, p99) in zip(SIZES, best, strict=True)
        ]
        rows.append([f"Fastest peer ÷ {name}", *("{:.1f}× / {:.1f}×".format(*ratio) for ratio in ratios)])
    table(["ms a turn, median / p99", *(f"{size:,} messages" for size in SIZES)], *rows)
    return results


async def throughput(server, contenders, turns):
    """32 sessions of 200 messages, each taking turns as fast as it can. Three rounds each, interleaved."""
    pasts = [history(turns, 200) for _ in range(32)]
    sessions = {contender: [await contender.start(past) for past in pasts] for contender in contenders}
    settle(server)
    rates = {contender.name: [] for contender in contenders}
    for _ in range(3):
        for contender in contenders:
            done, started = 0, time.perf_counter()

            async def talk(session, contender=contender, until=started + 3):
                nonlocal done
                while time.perf_counter() < until:
                    await contender.turn(session, *next(turns))
                    done += 1

            await asyncio.gather(*map(talk, sessions[contender]))
            rates[contender.name].append(done / (time.perf_counter() - started))
            settle(server)
    ours, *peers = (median(rate) for rate in rates.values())
    rows = [[name, f"{median(rate):,.0f}"] for name, rate in rates.items()]
    table(["32 sessions at once", "Turns a second"], *rows, ["Keepline ÷ best peer", f"{ours / max(peers):.1f}×"])


async def flatness(server, keepline, turns):
    """Without recall. A cold build goes to a second server whose cache is switched off."""
    sizes, rows = (200, 100_000), []
    with stack.Process(server.url, "--no-worker", cache_mb=0) as other, other.client() as uncached:
        # The long history has to repeat itself, so it is made of other text than the timed turns.
        past = cycle(list(islice(turns, 4000)))
        sessions = [await keepline.start(history(past, size)) for size in sizes]
        for session in sessions:
            keepline.blocking.session(session.id, recall="off").build_context()
        settle(server)
        samples = [([], [], []) for _ in sizes]
        for question, reply in islice(turns, 400):
            for session, (turn, _, _) in zip(sessions, samples, strict=True):
                turn.append(await timed(keepline.turn(session, question, reply)))
        for number, (question, reply) in enumerate(islice(turns, 400)):
            for session, (_, warm, cold) in zip(sessions, samples, strict=True):
                handle = uncached.get_session(session.id) if number % 2 else session
                started = time.perf_counter()
                handle.build_context(append=[question])
                (cold if number % 2 else warm).append((time.perf_counter() - started) * 1000)
                session.append([reply])
    base = samples[0][0]
    for size, (turn, warm, cold) in zip(sizes, samples, strict=True):
        averages = [f"{of(turn):.2f} ({of(turn) / of(base):.2f}×)" for of in (median, mean)]
        warm, cold = median(warm), median(cold)
        rows.append([f"{size:,}", *averages, f"{warm:.2f}", f"{cold:.2f} ({cold / warm:.1f}×)"])
    table(["Messages", "Median turn, ms", "Mean turn, ms", "Warm build, ms", "Cold build, ms"], *rows)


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


def chart(results, path):
    import matplotlib.pyplot as plt

    _, axes = plt.subplots(figsize=(6.4, 3.4), layout="constrained")
    for name in results[SIZES[0]]:
        axes.loglog(SIZES, [results[size][name][0] for size in SIZES], marker="o", label=name)
    axes.set(xlabel="Messages in the session", ylabel="Median ms a turn (lower is better)")
    axes.set_xticks(SIZES, [f"{size:,}" for size in SIZES])
    axes.set_yticks(ticks := (1, 2, 5, 10, 20, 50), map(str, ticks))
    axes.minorticks_off()
    axes.grid(axis="y", alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    plt.savefig(path, dpi=110, metadata={"Software": None})


async def main(args):
    turns = conversation(args.data)
    with service() as server:
        async with everyone(server) as (ours, peers):
            if "latency" in args.only:
                results = await latency(server, ours + peers, turns)
                if args.chart:
                    chart(results, args.chart)
            if "throughput" in args.only:
                await throughput(server, [ours[1], *peers], turns)
            if "flatness" in args.only:
                await flatness(server, ours[0], turns)
            if "import" in args.only:
                await importing(server, peers[1], turns)
    if "memory" in args.only:
        with stack.postgres() as postgres, stack.database(postgres) as url:
            footprint(url, turns)


if __name__ == "__main__":
    parser = arguments(__doc__, "latency", "throughput", "flatness", "import", "memory")
    parser.add_argument("--chart", type=Path, help="draw the latencies into this PNG file")
    asyncio.run(main(parser.parse_args()))
