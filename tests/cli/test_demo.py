import json
import re

import pytest

from keepline import AsyncClient
from keepline_service.cli.demo import conversation, shop
from keepline_service.cli.demo.show import play
from tests.support import stack
from tests.support.model import Model


async def test_the_invented_refund(database):
    # As in the demo, no worker runs: its timing would change the summaries, and so the contexts.
    with stack.Process(database, "--no-worker") as server:
        async with AsyncClient(server.address) as client:
            played = await play(client, "demo")
            honest = await client.get_session("demo").check_reply(
                "No decision yet: the monitor is awaiting inspection."
            )
    roles = [message["role"] for message in played.messages]
    last = played.contexts[-1]
    assert (roles.count("user"), roles.count("tool")) == (19, 7)
    assert 57_000 < last.report.history_tokens < 59_000
    assert all(context.input_tokens <= 4000 for context in played.contexts)

    sent = json.dumps(last.body)
    assert [what for what, words in conversation.ESSENTIALS.items() if words not in sent] == []
    # They must be facts too, or a longer chat would push them out of the window.
    values = " ".join(fact.value for fact in played.facts if fact.status == "active")
    assert [what for what, words in conversation.ESSENTIALS.items() if words not in values] == []

    ended = {fact.value: fact.status for fact in played.facts if fact.source != "tool" and fact.status != "active"}
    assert ended == {"6072": "superseded", "I will email you the return label tonight.": "fulfilled"}
    assert "6072" not in sent

    assert any(str(shop.PRICE) in message["content"] for message in played.messages if message["role"] == "tool")
    (finding,) = played.verdict.findings
    assert (played.verdict.action, finding.kind) == ("review", "unbacked_payout")
    assert "4,999" in finding.text
    assert honest.action == "allow"


@pytest.mark.slow
def test_the_demo_ignores_the_users_settings_and_cleans_up(empty_database, tmp_path):
    with Model() as model:
        done = stack.keepline(
            "demo",
            url=empty_database,
            data_dir=tmp_path / "data",
            extractor_model="m",
            extractor_base_url=model.url,
            pool_size="not a number",
            OPENAI_API_KEY="sk-ambient",
            OPENAI_BASE_URL=model.url,
            PGOPTIONS="-c default_transaction_read_only=on",
            TMPDIR=tmp_path,
        )
    assert (done.returncode, done.stderr) == (0, "")
    assert re.search(r"Context +3,\d{3} .* 9\d% smaller", done.stdout)
    assert "parcel locker" in done.stdout and "review: " in done.stdout and "Lacks" not in done.stdout
    assert "superseded: " in done.stdout and "fulfilled: " in done.stdout
    assert model.requests == []
    assert stack.sql(empty_database, "SELECT 1 FROM pg_namespace WHERE nspname = 'keepline'") == []
    assert list(tmp_path.iterdir()) == []
