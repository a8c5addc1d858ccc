"""Plays the conversation through a throwaway server, as an agent would, and shows the outcome."""

import os
import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import uvloop
from rich.text import Text

from keepline import AsyncClient, Context, Fact, Verdict
from keepline_service import config, logs
from keepline_service.cli import running, views
from keepline_service.cli.database import database
from keepline_service.cli.demo import conversation
from keepline_service.cli.terminal import Cell, Screen, progress, styled
from keepline_service.cli.wire import plain
from keepline_service.formats import to_json
from keepline_service.model import Json


@dataclass(frozen=True, slots=True)
class Played:
    messages: list[Json]
    facts: list[Fact]
    # One for each model call, the reply to the last message included.
    contexts: list[Context]
    verdict: Verdict


def run() -> None:
    with (
        progress("Starting Postgres and Keepline in a temporary folder"),
        _isolated(),
        tempfile.TemporaryDirectory(prefix="keepline-demo-") as folder,
    ):
        logs.configure("error")
        settings = config.load(data_dir=Path(folder))
        with database(settings) as url:
            played = uvloop.run(_serve_and_play(settings, url))
    _show(Screen(), played)


async def play(client: AsyncClient, session_id: str) -> Played:
    session = await client.session(
        session_id, system=conversation.SYSTEM, tools=conversation.TOOLS, max_input_tokens=conversation.BUDGET
    )
    messages, contexts = conversation.messages(), []
    for message in messages[:-1]:
        if message["role"] == "assistant":
            await session.append([message])
        else:
            contexts.append(await session.build_context([message]))
    # The worker would have done this by now. Asking for it makes every run the same.
    await session.consolidate()
    contexts.append(await session.build_context(messages[-1:]))
    return Played(
        messages, await session.facts(history=True), contexts, await session.check_reply(conversation.INVENTED_REPLY)
    )


async def _serve_and_play(settings: config.Config, url: str) -> Played:
    listen = running.Listen(port=0, http_port=None, worker=False)
    async with running.service(settings, url, listen) as bound, AsyncClient(bound.address) as client:
        return await play(client, "demo")


@contextmanager
def _isolated() -> Iterator[None]:
    """Hides the user's settings for Keepline, Postgres and proxies, and lets SIGTERM unwind so that it cleans up."""
    names = [n for n in os.environ if n.upper().startswith(("KEEPLINE_", "PG")) or n.lower().endswith("_proxy")]
    hidden = {name: os.environ.pop(name) for name in names}
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, handler)
        os.environ.update(hidden)


def _show(screen: Screen, played: Played) -> None:
    context = played.contexts[-1]
    history = context.report.history_tokens
    turns, results = (sum(message["role"] == role for message in played.messages) for role in ("user", "tool"))
    screen.line(styled("Keepline demo", "bold"), styled("  a real server and Postgres, no model, no API key", "dim"))
    screen.line(f"A customer returns a broken monitor: {turns} turns, {results} tool results, {history:,} tokens.")
    screen.line("Her last message: ", styled(f"“{played.messages[-1]['content']}”", "italic"))

    screen.heading("1. Facts", "each with the words that prove it, and what became of it")
    screen.table(["Turn", "Source", "Fact"], map(_fact, filter(_worth_showing, played.facts)), indent=3)

    screen.heading("2. The context for the next reply", f"budget {context.report.budget:,} tokens")
    saving = styled(f" {1 - context.input_tokens / history:.0%} smaller", "bold green")
    sizes: list[list[Cell]] = [
        ["Whole history", history, views.bar(history, history, "red")],
        ["Context", context.input_tokens, views.bar(context.input_tokens, history, "green") + saving],
    ]
    screen.table([], sizes, indent=3)
    zones = ", ".join(f"{zone} {tokens:,}" for zone, tokens in plain(context.report.tokens).items() if tokens)
    sent = to_json(context.body)
    kept = [name for name, words in conversation.ESSENTIALS.items() if words in sent]
    lost = [name for name in conversation.ESSENTIALS if name not in kept]
    rows: list[list[Cell]] = [["Made of", styled(zones, "dim")], ["Still has", styled(", ".join(kept), "green")]]
    if lost:
        rows.append(["Lacks", styled(", ".join(lost), "red")])
    screen.table([], rows, indent=3)

    screen.heading("3. The reply check", "on a draft that invents a refund")
    draft = styled(conversation.INVENTED_REPLY)
    for finding in played.verdict.findings:
        draft.stylize("bold red", finding.start, finding.end)
    reasons = "; ".join(finding.reason for finding in played.verdict.findings)
    verdict = Text.assemble(styled(played.verdict.action, "bold yellow"), reasons and f": {reasons}")
    screen.table([], [["Draft", draft], ["Verdict", verdict]], indent=3)

    screen.line()
    screen.line(styled("Next: `keepline serve`, then `keepline import chat.json --session ID`.", "dim"))


def _worth_showing(fact: Fact) -> bool:
    """A tool's value that a person or a later result has restated is history of no interest here."""
    return fact.key != "remark" and (fact.status == "active" or fact.source != "tool")


def _fact(fact: Fact) -> list[Cell]:
    quote = styled(f"“{fact.quote}”", "dim")
    # A promise or an instruction is kept in its own words, which need not be shown twice.
    if fact.value == fact.quote:
        said = Text.assemble(styled(f"{fact.key}: ", "cyan"), styled(f"“{fact.quote}”", "bold"))
    else:
        said = Text.assemble(views.statement(fact), "  ", quote)
    if fact.status != "active":
        said.stylize("strike")
        said.append_text(styled(f"  {fact.status}: “{fact.later_words}”", "yellow"))
    return [fact.origin_turn, fact.source, said]
