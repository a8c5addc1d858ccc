"""The snippets in the README and the docs run, in order within each page, and their links lead somewhere."""

import re
import shutil
import subprocess

import pytest

from keepline_service.config import Config
from tests.support.manual import ROOT, snippets
from tests.support.model import Model
from tests.support.responses import reply

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def having(language):
    return pytest.mark.parametrize("page", [p for p in PAGES if snippets(p, language)], ids=lambda page: page.name)


@having("python")
def test_python(page, server, client, monkeypatch):
    before = {session.id for session in client.sessions()}
    with Model(lambda request: reply(request, "It arrived today.")) as model:
        for name, value in {"BASE_URL": model.url, "API_KEY": "none", "AGENTS_DISABLE_TRACING": "1"}.items():
            monkeypatch.setenv(f"OPENAI_{name}", value)
        names = {}
        for code in snippets(page, "python"):
            exec(code.replace("127.0.0.1:50051", server.address), names)
    made = {session.id for session in client.sessions()} - before
    assert made and all(client.get_session(name).delete() for name in made)


@having("sql")
def test_sql(page, server, client):
    client.session("demo").append([{"role": "user", "content": "My order number is 20240518001."}])
    first, *_ = [server.sql(query) for query in snippets(page, "sql")]
    assert [row["value"] for row in first] == ["20240518001"]
    client.get_session("demo").delete()


@pytest.mark.slow
def test_grpcurl(server):
    assert shutil.which("grpcurl"), "this needs grpcurl on PATH"
    (script,) = (code for code in snippets(ROOT / "docs/api.md", "sh") if "grpcurl" in code)
    script = script.replace("127.0.0.1:50051", server.address)
    output = subprocess.run(["bash", "-ec", script], capture_output=True, text=True, check=True).stdout
    body = re.split("bodyJson|body_json", output)[1]
    assert "Be brief." in body and "20240518001" in body


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_setting_is_documented():
    documented = set(re.findall(r"KEEPLINE_(\w+)", (ROOT / "docs/settings.md").read_text()))
    assert documented == {name.upper() for name in Config.model_fields}


def test_the_query_for_open_promises_finds_only_open_ones(server, client, name):
    (query,) = (code for code in snippets(ROOT / "docs/sql.md", "sql") if "open_promises" in code)
    session = client.session(name)
    session.retract_fact(session.put_fact("promise", "gift", "A withdrawn gift"))
    for outcome in ("fulfilled", "cancelled", "superseded", "active"):
        promise = session.put_fact("promise", "gift", f"A gift, {outcome}", due="2031-03-04")
        session.put_fact("entity", "aside", f"Now {outcome}", supersedes=promise, outcome=outcome)
    found = [(row["value"], str(row["due"])) for row in server.sql(query) if row["session_id"] == name]
    assert found == [("A gift, active", "2031-03-04")]
