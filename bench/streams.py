"""What `Converse` gains: the same turns on streams and as separate RPCs, in alternating rounds."""

import asyncio
import random
from statistics import median

from bench.common import Runs, arguments, service
from bench.contenders import Keepline
from bench.speed import CONCURRENT_SESSIONS, conversation, history, settle, timed, turns_a_second
from keepline import AsyncClient

TURNS = 300


async def compare(server, streamed, unary, turns, runs):
    both, pasts = [streamed, unary], [history(turns, 200) for _ in range(CONCURRENT_SESSIONS)]
    sessions = {one: [await one.start(past) for past in pasts] for one in both}
    settle(server)
    samples, rates = {one: [] for one in both}, {}
    for number in range(TURNS):
        pair = next(turns)
        for one in random.sample(both, len(both)):
            samples[one].append(await timed(one.turn(sessions[one][number % CONCURRENT_SESSIONS], *pair)))
    for one in random.sample(both, len(both)):
        rates[one] = await turns_a_second(one, sessions[one], turns)
        settle(server)
    runs.add_ratio("One session", "Ratio", median(samples[unary]) / median(samples[streamed]))
    runs.add_ratio(f"{CONCURRENT_SESSIONS} sessions at once", "Ratio", rates[streamed] / rates[unary])


async def main(args):
    turns, runs = conversation(args.data), Runs("Speed on streams against separate RPCs")
    with service() as server:
        async with AsyncClient(server.address) as streamed, AsyncClient(server.address, streams=False) as unary:
            for _ in range(args.runs):
                await compare(server, Keepline(streamed), Keepline(unary), turns, runs)
    runs.show()


if __name__ == "__main__":
    asyncio.run(main(arguments(__doc__, runs=5).parse_args()))
