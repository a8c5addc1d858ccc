import json
import os
import re
import socket
import subprocess
import sys
from importlib.metadata import version

import pytest
import trustme
from rich.cells import cell_len

from keepline import _transport
from tests.support import stack

HOSTILE = "[bold red]x[/] :smile: \x1b[2J\x9b31m\u202egnp.exe\r\x07"
TERMINAL = {"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": "70"}


def user(text):
    return {"role": "user", "content": text}


def test_version(run):
    assert run("--version").stdout == f"keepline {version('keepline-service')}\n"


def test_client_commands_do_not_load_the_server():
    code = "import sys, keepline_service.cli; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"numpy", "sqlalchemy", "asyncpg", "tiktoken", "pydantic", "keepline_service.memory"}


def test_sessions_line_up_in_chinese_and_keep_long_ids_whole(run, client, name):
    ids = [f"{name}-工单", f"{name}-{'x' * 200}"]
    for session_id in ids:
        client.session(session_id, user_id=f"张{name}").append([user("Hi")])
    _, *rows = run("sessions", name).stdout.splitlines()
    assert [row.split()[0] for row in rows] == ids[::-1]
    assert len({cell_len(row[: row.index("张")]) for row in rows}) == 1
    (listed,) = json.loads(run("sessions", "--user-id", f"张{name}", "--limit", 1, "--json").stdout)
    assert (listed["id"], listed["last_seq"], listed["revision"]) == (ids[1], 1, 1)


def test_facts_show_whole_quotes_and_history(run, client, name):
    session = client.session(name)
    session.append([user("我上周在你们店里买了一台显示器到现在都还没有收到货我的订单号是 20240518001")])
    (fact,) = session.facts()
    assert f"“{fact.quote}”" in run("facts", name, COLUMNS="40").stdout
    narrow = re.sub(r"\x1b\[[0-9;]*m", "", run("facts", name, **TERMINAL).stdout)
    assert max(map(cell_len, narrow.splitlines())) <= 70
    assert "".join(fact.quote.split()) in "".join(narrow.split())

    session.put_fact("entity", "order_number", "20240518002", supersedes=fact.id)
    assert "20240518001" not in run("facts", name).stdout
    assert "20240518001  [superseded by 2]" in run("facts", name, "--history").stdout
    listed = json.loads(run("facts", name, "--history", "--json").stdout)
    assert [(one["status"], one["origin_turn"]) for one in listed] == [("superseded", 1), ("active", 0)]


@pytest.mark.parametrize("command", [["facts"], ["facts", "--json"], ["context"], ["context", "--json"], ["export"]])
@pytest.mark.parametrize("env", [{}, TERMINAL], ids=["pipe", "terminal"])
def test_what_users_wrote_stays_text(command, env, run, client, name):
    session = client.session(name)
    session.append([user(HOSTILE)])
    session.put_fact("constraint", "k", HOSTILE, quote=HOSTILE, origin_seq=1)
    shown = run(*command, name, **env).stdout_bytes.decode()
    assert "red]x[/]" in shown and ":smile:" in shown
    assert not re.search("[\x1b\x9b\u202e\r\x07]", re.sub(r"\x1b\[[0-9;]*m", "", shown) if env else shown)


def test_context_is_a_trial_that_explains_itself(run, client, name):
    session = client.session(name, system="Be brief.")
    session.append([user("Order number 20240518001")])
    session.append([{"role": role, "content": "blah " * 60} for _ in range(20) for role in ("assistant", "user")])
    revision = session.info().revision
    options = ["--max-input-tokens", 900, "--question", "Which order was it?"]
    built = json.loads(run("context", name, *options, "--json").stdout)
    report, shown = built["report"], run("context", name, *options).stdout
    assert sum(report["tokens"].values()) == built["input_tokens"] <= report["budget"] == 900
    assert report["uncovered_messages"] > 0
    for expected in (
        f"{built['input_tokens']} of 900",
        f"{report['mode']}: {report['mode_reason']}",
        f"{report['stable_prefix_tokens']} tokens",
        f"{report['uncovered_messages']} messages out of view",
        report["omissions"][0]["reason"],
        "20240518001",
        "Which order was it?",
    ):
        assert expected in shown
    assert (session.info().revision, session.info().last_seq) == (revision, 41)


@pytest.mark.parametrize("profile", ["openai", "openai-responses", "anthropic", "gemini", "deepseek", "mistral"])
def test_context_shows_each_profile(profile, run, client, name):
    call = {"id": "c1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    client.session(name, system="Be brief.").append(
        [
            user([{"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}]),
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c1", "content": "a cat"},
        ]
    )
    shown = run("context", name, "--profile", profile, "--mode", "window").stdout
    assert all(text in shown for text in (profile, "window: ", "Be brief.", "[image]", "calls look({})", "a cat"))


@pytest.mark.parametrize("command", ["facts", "context", "export"])
def test_no_such_session(command, refused, client, name):
    assert name in refused(command, name)
    assert not list(client.sessions(query=name))


def test_missing_files_and_options(refused, tmp_path):
    assert refused("import", tmp_path / "no.json", "--session", "s").endswith("no.json: No such file or directory")
    assert "--session" in refused("import", "-", input=json.dumps(user("Hi")))
    assert "ca.pem" in refused("sessions", "--ca-cert", tmp_path / "ca.pem")
    assert "--client-key" in refused("sessions", "--client-cert", tmp_path / "cert.pem")


def test_no_server(refused, monkeypatch):
    monkeypatch.setattr(_transport, "_ATTEMPTS", 1)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        assert f"No answer from Keepline at {address}" in refused("sessions", "--address", address)


def test_a_closed_pipe(server, client, name):
    client.session(name).append([user("Hi")])
    reader, writer = os.pipe()
    os.close(reader)
    command = [*stack.KEEPLINE, "context", name, "--address", server.address]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True, env=stack.environment())
    os.close(writer)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert "pipe" in done.stderr


@pytest.mark.slow
def test_keys_and_mutual_tls(run, refused, database, tmp_path):
    authority = trustme.CA()
    ca, both = tmp_path / "ca.pem", tmp_path / "both.pem"
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(both)
    key = run("keys", "create", "--tenant", "acme", KEEPLINE_DATABASE_URL=database).stdout.strip()
    with stack.Process(database, "--no-worker", tls_cert=both, tls_key=both, tls_client_ca=ca) as process:
        command = ["sessions", "--address", process.address, "--ca-cert", ca, "--client-cert", both]
        command += ["--client-key", both, "--json"]
        assert run(*command, KEEPLINE_API_KEY=key).stdout == "[]\n"
        assert "--api-key" in refused(*command, "--api-key", "kl_wrong")


@pytest.mark.parametrize(
    "command",
    [["sessions"], ["facts"], ["import", "-", "--session"], ["keys", "create", "--tenant"], ["keys", "revoke"]],
    ids=" ".join,
)
def test_an_argument_that_is_not_utf8(command, refused, tmp_path):
    argument = "工单".encode("gb18030").decode(errors="surrogateescape")
    settings = {"KEEPLINE_DATABASE_URL": None, "KEEPLINE_DATA_DIR": str(tmp_path)}
    assert "not UTF-8" in refused(*command, argument, input=json.dumps(user("Hi")), **settings)


def test_erase_message_and_the_life_of_a_promise(run, client, name):
    session = client.session(name)
    session.append([{"role": "user", "content": "Hello there"}])
    assert "erased message 1" in run("erase-message", name, 1).stderr
    assert next(session.messages()).to_dict()["content"] == "[erased]"
    promise = session.put_fact("promise", "gift", "A mug", due="2031-03-04")
    session.put_fact("completed_step", "done", "Posted", supersedes=promise, outcome="fulfilled")
    shown = " ".join(run("facts", name, "--history").stdout.split())
    assert all(words in shown for words in ("2031-03-04", "fulfilled", "later: “Posted”"))
