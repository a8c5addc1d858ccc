import json
import shutil

import pytest

from tests.clients.programs import ROOT, run
from tests.support.model import Model
from tests.support.responses import reply


@pytest.mark.slow
def test_the_go_example_remembers_and_checks_its_replies(server, client):
    assert shutil.which("go"), "this needs Go 1.18 or later on PATH"
    program = ROOT / "examples/go/main.go"
    assert run("gofmt", "-l", program) == ""
    replies = iter(["It is on its way.", "I have refunded you $4,999."])
    with Model(lambda request: reply(request, next(replies))) as model:
        settings = {"KEEPLINE_URL": server.http, "OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "none"}
        said = run("go", "run", program, input="Where is order 20240518001?\nThat is too slow.\n", **settings)
    assert said.splitlines() == ["It is on its way.", "Let me ask a colleague to confirm that."]
    assert "20240518001" in json.dumps(model.requests[-1])
    assert client.get_session("example-go").info().last_seq == 4
