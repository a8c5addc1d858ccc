"""What `Converse` and group commit each gain: the same turns with it and without it, in alternating rounds."""

import asyncio
import random
import sys
from contextlib import AsyncExitStack
from statistics import median
from unittest.mock import patch

from bench.common import Runs, arguments
from bench.contenders import Keepline
from bench.speed import CONCURRENT_SESSIONS, conversation, history, settle, timed, turns_a_second
from keepline import AsyncClient
from tests.support import stack

TURNS = 300
ALL_ON = "all"
# Each has a server of its own, which runs this before it starts. `Converse` is switched off in the client.
SERVERS = {
    ALL_ON: "",
    "Converse": "",
    "Group commit": "from keepline_service.store import snapshots; snapshots._GROUPED_CHARS = -1",
}


async def main(args):
    turns, runs = conversation(args.data), Runs("Speed with it ÷ speed without it")
    async with AsyncExitStack() as running:
        postgres, servers, contenders = running.enter_context(stack.postgres()), {}, {}
        for name, switch in SERVERS.items():
            command = [sys.executable, "-c", f"{switch}\nfrom keepline_service.cli import main; main()"]
            with patch.object(stack, "KEEPLINE", command):
                servers[name] = running.enter_context(stack.Process(running.enter_context(stack.database(postgres))))
            contenders[name] = Keepline(
                await running.enter_async_context(AsyncClient(servers[name].address, streams=name != "Converse"))
            )

        def settle_all():
            for server in servers.values():
                settle(server)

        for _ in range(args.runs):
            pasts = [history(turns, 200) for _ in range(CONCURRENT_SESSIONS)]
            sessions = {name: [await one.start(past) for past in pasts] for name, one in contenders.items()}
            settle_all()
            samples, rates = {name: [] for name in contenders}, {}
            for number in range(TURNS):
                pair = next(turns)
                for name, one in random.sample(list(contenders.items()), len(contenders)):
                    samples[name].append(await timed(one.turn(sessions[name][number % CONCURRENT_SESSIONS], *pair)))
            for name, one in random.sample(list(contenders.items()), len(contenders)):
                rates[name] = await turns_a_second(one, sessions[name], turns)
                settle_all()
            for name in list(contenders)[1:]:
                runs.add_ratio(name, "One session", median(samples[name]) / median(samples[ALL_ON]))
                runs.add_ratio(name, f"{CONCURRENT_SESSIONS} sessions at once", rates[ALL_ON] / rates[name])
    runs.show()


if __name__ == "__main__":
    asyncio.run(main(arguments(__doc__, runs=5).parse_args()))
