"""The gateway: the coding runs replayed through it, and the time that it adds beside LiteLLM's proxy."""

import http.client
import json
import os
import secrets
import socket
import subprocess
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median
from types import SimpleNamespace
from urllib.parse import urlsplit

from bench import datasets, long_sessions
from bench.common import arguments, new_id, service, table
from tests.support import stack
from tests.support.upstream import KEY, Upstream

QUESTION = "Could you check where the parcel is now, and whether it can still come this week? This is question {}."
REPLY = "It left the depot this morning and should reach the sorting centre tonight. " * 4
TURNS_TIMED = 5
# A server may close a connection that has been idle for longer.
IDLE_SECONDS = 3
# LiteLLM needs a key. The others take any.
PROXY_KEY = f"sk-{secrets.token_hex(32)}"


class Connection:
    """The standard library's client, which adds least to what is timed."""

    def __init__(self, url):
        self._http = http.client.HTTPConnection(urlsplit(url).netloc, timeout=120)
        self._used_at = time.monotonic()

    def post(self, messages, headers, *, stream=False):
        """Returns the seconds until the reply, or in a stream until its first words."""
        body = json.dumps({"model": "gpt-4o", "messages": messages, "stream": stream}).encode()
        headers = {"Content-Type": "application/json", "Authorization": f"Bearer {PROXY_KEY}", **headers}
        if time.monotonic() - self._used_at > IDLE_SECONDS:
            self._http.close()
            self._http.connect()
        started = time.perf_counter()
        self._http.request("POST", "/v1/chat/completions", body, headers)
        response = self._http.getresponse()
        assert response.status == 200, response.read()
        if stream:
            next(line for line in response if REPLY[:5].encode() in line)
        else:
            response.read()
        seconds = time.perf_counter() - started
        response.read()
        self._used_at = time.monotonic()
        return seconds


class ThroughGateway:
    """Stands in for the client in `long_sessions.coding`. A context is what reached the upstream."""

    def __init__(self, process, upstream, runs):
        self._connection, self._upstream, self._runs = Connection(process.http), upstream, iter(runs)

    def session(self, session_id, system, max_input_tokens):
        run, sent = next(self._runs), 1
        headers = {"X-Session-Id": session_id, "X-Keepline-Max-Input-Tokens": str(max_input_tokens)}

        def build_context(append):
            nonlocal sent
            sent += len(append)
            received = []
            self._upstream.script = lambda body: received.append(body["messages"]) or run[sent]
            self._connection.post(run[:sent], headers)
            return SimpleNamespace(messages=received[0])

        return SimpleNamespace(build_context=build_context)


@contextmanager
def litellm(program, upstream):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    model = {"model": "openai/gpt-4o", "api_base": upstream.url, "api_key": KEY}
    settings = {
        "model_list": [{"model_name": "gpt-4o", "litellm_params": model}],
        "general_settings": {"master_key": PROXY_KEY},
    }
    with tempfile.TemporaryDirectory() as folder:
        config, log = Path(folder, "config.yaml"), Path(folder, "log")
        config.write_text(json.dumps(settings))
        quiet = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOG": "ERROR", "LITELLM_MODE": "PRODUCTION"}
        command = [program, "--config", config, "--host", "127.0.0.1", "--port", str(port)]
        with log.open("w") as output:
            process = subprocess.Popen(command, env=os.environ | quiet, stdout=output, stderr=output)

        def listening():
            assert process.poll() is None, log.read_text()
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                return True

        try:
            stack.eventually(listening, 600)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()
            process.wait()


def timings(urls, length, rounds, *, stream):
    """Median seconds for each contender. They take turns, so that a busy moment hits them all."""
    connections, seconds = {name: Connection(url) for name, (url, _) in urls.items()}, defaultdict(list)
    for _ in range(rounds):
        session_id, messages = new_id(), [{"role": "system", "content": "You work at a parcel desk."}]
        # The first call stores the history so far, and is not timed. The timed ones are around `length`.
        first = length // 2 - TURNS_TIMED // 2 - 1
        for turn in range(1, first + TURNS_TIMED + 1):
            messages.append({"role": "user", "content": QUESTION.format(f"{turn} of {session_id[:5]}")})
            for name, connection in connections.items() if turn >= first else ():
                took = connection.post(messages, {"X-Session-Id": session_id} if urls[name][1] else {}, stream=stream)
                seconds[name] += [took] if turn > first else []
                # What a proxy does after its reply must not be charged to the next one.
                time.sleep(0.02)
            messages.append({"role": "assistant", "content": REPLY})
    return {name: median(values) for name, values in seconds.items()}


def speed(process, upstream, program, lengths, rounds):
    upstream.script, rows = lambda body: REPLY, []
    with litellm(program, upstream) as proxy:
        urls = {
            "Direct": (upstream.url, False),
            "LiteLLM": (proxy, False),
            "Keepline": (process.http, True),
            "Keepline, no session id": (process.http, False),
        }
        for length in lengths:
            for stream in (False, True):
                took = timings(urls, length, rounds, stream=stream)
                peer, *ours = ((took[name] - took["Direct"]) * 1000 for name in list(urls)[1:])
                label = f"{'First token' if stream else 'Call'}, {length:,} messages"
                rows.append([label, f"{peer:.1f}", *(f"{one:.1f} ({one / peer:.2f}×)" for one in ours)])
    table(["Added, in ms", *list(urls)[1:]], *rows)


if __name__ == "__main__":
    parser = arguments(__doc__, "coding", "speed")
    parser.add_argument("--litellm", default="litellm", help="the proxy's program, from a venv with litellm[proxy]")
    parser.add_argument("--lengths", type=int, nargs="+", default=[20, 200])
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--budget", type=int, default=8000)
    parser.add_argument("--runs", type=int, help="replay only so many of the coding runs")
    args = parser.parse_args()
    with Upstream(strict=False) as upstream, service(**upstream.settings) as process, process.client() as client:
        if "speed" in args.only:
            speed(process, upstream, args.litellm, args.lengths, args.rounds)
        if "coding" in args.only:
            runs = datasets.half(datasets.coding_runs(args.data), "held_out")[: args.runs]
            for door, caller in (("client", client), ("gateway", ThroughGateway(process, upstream, runs))):
                print(f"Through the {door}\n")
                long_sessions.coding(caller, runs, args.budget)
