"""Runs the examples and other programs."""

import json
import os
import subprocess
from pathlib import Path

from tests.clients.shop import ORDER, in_order
from tests.support.responses import function_call

ROOT = Path(__file__).parents[2]


def run(*command, cwd=None, input=None, **environment):
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, input=input, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def play_example(command, server, model, session_id, checks_replies):
    refund = "I have refunded you $4,999."
    model.script = in_order(function_call("track_order", order=ORDER), "It is on its way.", refund)
    said = run(*command, input=f"Where is order {ORDER}?\nThat is too slow.\n", KEEPLINE_ADDRESS=server.address)

    last = "Let me ask a colleague to confirm that." if checks_replies else refund
    assert said.splitlines() == ["It is on its way.", last]
    assert "in transit" in json.dumps(model.requests[-1])
    with server.client() as client:
        log = list(client.get_session(session_id).messages())
    assert len(log) == 6 and last in log[-1].json
