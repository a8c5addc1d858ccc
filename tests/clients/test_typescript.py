"""The TypeScript client. These tests need Node 20 or later, and npm's registry."""

import json
import re
import shutil

import pytest
import trustme

from tests.clients.programs import ROOT, play_example, run
from tests.support import stack
from tests.support.silent_proxy import SilentProxy

pytestmark = [pytest.mark.slow, pytest.mark.timeout(300)]
SOURCE = ROOT / "clients" / "typescript"

CONNECT = """
import { Client } from "keepline";
const outcomes = JSON.parse(process.env.OPTIONS).map((options) => {
  const opened = new Client(process.env.ADDRESS, options).session("s");
  return opened.then(() => "opened", (error) => error.reason || "no answer");
});
console.log(JSON.stringify(await Promise.all(outcomes)));
"""

AFTER_SILENCE = """
import { Client } from "keepline";
const session = await new Client(process.env.ADDRESS, { timeoutMs: 40_000 }).session(process.env.NAME);
console.log((await session.append({ role: "user", content: "go silent" })).lastSeq);
"""

# Enough calls to be on a stream, then one that ends it in each way. The process has to exit by itself.
BUSY = """
import { Client } from "keepline";
const session = await new Client(process.env.ADDRESS, { timeoutMs: 1500 }).session(process.env.NAME);
const say = (content, options) => session.append({ role: "user", content }, options);
const turns = async () => { for (let n = 0; n < 6; n++) await say("Hello"); };
const outcome = (call) => call.then(() => "stored", (error) => error.reason || error.code || error.message);
const outcomes = [];
await turns();
outcomes.push(await outcome(say("Stale", { expectedRevision: 0 })));
await turns();
const caller = new AbortController(), aborted = session.buildContext({ signal: caller.signal });
caller.abort(new Error("gave up"));
outcomes.push(await outcome(aborted));
await Promise.all([turns(), turns(), turns()]);
outcomes.push((await session.buildContext()).report.lastSeq, await outcome(say("go silent")));
console.log(JSON.stringify(outcomes));
"""


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    """A copy, so that installing and generating leave the checkout alone."""
    root = tmp_path_factory.mktemp("checkout")
    shutil.copytree(ROOT / "proto", root / "proto")
    copy = shutil.copytree(SOURCE, root / "clients/typescript", ignore=shutil.ignore_patterns("node_modules", "dist"))
    run("npm", "ci", "--no-audit", cwd=copy)
    return copy


@pytest.fixture(scope="module")
def project(package, tmp_path_factory):
    """An empty folder with the packed client installed."""
    folder = tmp_path_factory.mktemp("project")
    run("npm", "pack", "--pack-destination", folder, cwd=package)
    tools = json.loads((package / "package.json").read_text())["devDependencies"]
    wanted = [f"{name}@{tools[name]}" for name in ("openai", "typescript", "@types/node")]
    run("npm", "install", "--no-audit", "--prefix", folder, *folder.glob("*.tgz"), *wanted, cwd=folder)
    return folder


def compile_program(project, name, source):
    (project / f"{name}.mts").write_text(source)
    run("npx", "tsc", "--strict", "--skipLibCheck", "--module", "nodenext", f"{name}.mts", cwd=project)
    return ["node", project / f"{name}.mjs"]


def test_the_generated_code_is_current_and_the_source_is_clean(package):
    def generated(folder):
        return {path.relative_to(folder): path.read_text() for path in (folder / "src/gen").rglob("*.ts")}

    run("npm", "run", "generate", cwd=package)
    assert generated(package) == generated(SOURCE), "run `npm run generate` in clients/typescript"
    run("npm", "run", "lint", cwd=package)
    assert "://" not in (SOURCE / "package-lock.json").read_text()


def test_the_client_covers_every_unary_rpc_and_passes_its_tests(package, server):
    rpcs = re.findall(r"^  rpc (\w+)\((?!stream)", (ROOT / "proto/keepline/v1/memory.proto").read_text(), re.M)
    used = re.findall(r"\brpc\.(\w+)", (package / "src/client.ts").read_text())
    assert {name.lower() for name in used} == {name.lower() for name in rpcs}
    assert re.search(r"\bpass [1-9]", run("npm", "test", cwd=package, KEEPLINE_ADDRESS=server.address))


def test_the_example_runs_on_the_packed_client(project, server, model):
    command = compile_program(project, "example", (ROOT / "examples/openai_loop.mts").read_text())
    play_example(command, server, model, "example-typescript", checks_replies=True)


def test_the_docs_run(project, server, model):
    blocks = re.findall(r"```ts\n(.*?)```", (ROOT / "docs/clients.md").read_text(), re.S)
    printed = run(*compile_program(project, "docs", "".join(blocks).replace("127.0.0.1:50051", server.address)))
    assert "Did my return arrive?" in printed and "budget 300" in printed


def test_a_connection_that_goes_silent_is_replaced(project, server, name):
    with SilentProxy(server.address, b"go silent") as proxy:
        printed = run("node", "--input-type=module", cwd=project, input=AFTER_SILENCE, ADDRESS=proxy.address, NAME=name)
    assert (printed.strip(), proxy.connections) == ("1", 2)


def test_a_busy_clients_calls_end_as_they_would_on_their_own(project, server, name):
    with SilentProxy(server.address, b"go silent") as proxy:
        printed = run("node", "--input-type=module", cwd=project, input=BUSY, ADDRESS=proxy.address, NAME=name)
    deadline_exceeded = 4
    assert json.loads(printed) == ["REVISION_MISMATCH", "gave up", 30, deadline_exceeded]


def test_keys_and_mutual_tls(project, database, tmp_path):
    authority, stranger = trustme.CA(), trustme.CA()
    ours, theirs = authority.issue_cert("localhost", "127.0.0.1"), authority.issue_cert("client")
    files = {"tls_cert": ours.cert_chain_pems[0], "tls_key": ours.private_key_pem, "tls_client_ca": authority.cert_pem}
    for name, pem in files.items():
        pem.write_to_path(tmp_path / name)
    ca = authority.cert_pem.bytes().decode()
    tls = {"ca": ca, "cert": theirs.cert_chain_pems[0].bytes().decode(), "key": theirs.private_key_pem.bytes().decode()}

    with stack.Process(database, **{name: tmp_path / name for name in files}) as server:
        key = stack.keepline("keys", "create", "--tenant", "shop", url=database).stdout
        cases = [
            ({"tls": tls, "apiKey": key}, "opened"),
            ({"tls": tls}, "KEY_REQUIRED"),
            ({"tls": {"ca": ca}, "apiKey": key}, "no answer"),
            ({"tls": tls | {"ca": stranger.cert_pem.bytes().decode()}, "apiKey": key}, "no answer"),
            ({"apiKey": key}, "no answer"),
        ]
        options = json.dumps([options for options, _ in cases])
        printed = run(
            "node", "--input-type=module", cwd=project, input=CONNECT, ADDRESS=server.address, OPTIONS=options
        )
    assert json.loads(printed) == [outcome for _, outcome in cases]
