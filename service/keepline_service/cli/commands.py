"""The commands that talk to a running server, and the demo."""

import sys
from enum import StrEnum
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from keepline import Client
from keepline_service.cli import exporting, importing, transcripts, views
from keepline_service.cli.connection import connected
from keepline_service.cli.options import MAX_NUMBER, AsJson, Limit, SessionId
from keepline_service.cli.terminal import Screen, note, print_json, print_list
from keepline_service.cli.wire import plain, plain_fact
from keepline_service.model import MAX_BUDGET, Mode, ProfileName

app = typer.Typer()


def _choice(name: str, values: Any) -> Any:
    return StrEnum(name, {value: value for value in get_args(values)})


_Mode, _Profile = _choice("Mode", Mode), _choice("Profile", ProfileName)
_BUDGET: dict[str, Any] = {"min": 1, "max": MAX_BUDGET, "metavar": "N"}


@app.command()
def demo() -> None:
    """Play a long support conversation on a throwaway server, and show what Keepline makes of it."""
    from keepline_service.cli.demo import show

    show.run()


@app.command()
@connected
def mcp(
    client: Client,
    session_id: Annotated[str, typer.Option(help="The session that the tools use. Default: mcp:USER_ID.")] = "",
    user_id: Annotated[str, typer.Option(help="The user whose memory the tools use.")] = "",
) -> None:
    """Serve the memory tools to an MCP client over stdio, from a running server."""
    from keepline_service.mcp import stdio

    stdio.serve(client, session_id, user_id)


@app.command()
@connected
def sessions(
    client: Client,
    query: Annotated[
        str, typer.Argument(metavar="[TEXT]", help="Part of an id or user id, or an order number, phone or email.")
    ] = "",
    user_id: Annotated[str, typer.Option(help="Only this user's sessions.")] = "",
    limit: Limit = 0,
    as_json: AsJson = False,
) -> None:
    """List sessions, newest first."""
    found = islice(client.sessions(user_id=user_id, query=query), limit or None)
    none = "no session matches" if query or user_id else "there are no sessions yet; `keepline import` loads one"
    print_list(found, as_json, plain, views.sessions, none)


@app.command()
@connected
def facts(
    client: Client,
    session_id: SessionId,
    history: Annotated[bool, typer.Option("--history", help="Include facts that are no longer active.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show a session's facts, each with its quote and turn."""
    found = client.get_session(session_id).facts(history=history)
    print_list(found, as_json, plain_fact, partial(views.facts, session_id=session_id), "this session has no facts yet")


@app.command()
@connected
def context(
    client: Client,
    session_id: SessionId,
    question: Annotated[str, typer.Option("--question", "-q", help="Build as if the user had just said this.")] = "",
    max_input_tokens: Annotated[int | None, typer.Option(help="Try another budget.", **_BUDGET)] = None,
    model: Annotated[str | None, typer.Option(help="Try another model.")] = None,
    mode: Annotated[_Mode | None, typer.Option(help="Try another mode.")] = None,  # type: ignore[valid-type]
    profile: Annotated[_Profile | None, typer.Option(help="Try another provider's rules.")] = None,  # type: ignore[valid-type]
    as_json: AsJson = False,
) -> None:
    """Show what the model would be sent now, what is left out, and why. Stores nothing."""
    built = client.get_session(session_id).build_context(
        [{"role": "user", "content": question}] if question else None,
        max_input_tokens=max_input_tokens,
        model=model,
        mode=mode,
        profile=profile,
        trial=True,
    )
    if as_json:
        print_json({"input_tokens": built.input_tokens, "report": plain(built.report), "body": built.body})
    else:
        views.context(Screen(), built)


@app.command("erase-message")
@connected
def erase_message(
    client: Client,
    session_id: SessionId,
    seq: Annotated[int, typer.Argument(metavar="SEQ", min=1, max=MAX_NUMBER, help="The message's number in the log.")],
    as_json: AsJson = False,
) -> None:
    """Remove one message's text and all that came from it. This cannot be undone."""
    erased = client.get_session(session_id).erase_message(seq)
    if as_json:
        print_json({"erased": erased})
    else:
        note(f"erased message {seq}" if erased else f"message {seq} was already erased")


@app.command("import")
@connected
def import_file(
    client: Client,
    file: Annotated[str, typer.Argument(metavar="FILE", help="The transcript, or - for standard input.")],
    session: Annotated[
        str | None,
        typer.Option(metavar="ID", help="The session to fill. Further conversations go to ID-2, ID-3 and so on."),
    ] = None,
    user_id: Annotated[str | None, typer.Option(help="The user whom the sessions belong to.")] = None,
    model: Annotated[str | None, typer.Option(help="The sessions' model, in place of the file's.")] = None,
    max_input_tokens: Annotated[int | None, typer.Option(help="The sessions' budget.", **_BUDGET)] = None,
    encoding: Annotated[str, typer.Option(help="The file's encoding, such as utf-16 or gb18030.")] = "utf-8",
    as_json: AsJson = False,
) -> None:
    """Load a transcript, or restore an export.

    FILE holds a JSON array of messages, JSON Lines, a saved request body, or one conversation a line.
    It may also be a ShareGPT file, LangChain's stored history, or conversations.json from ChatGPT or Claude.

    A bad file stores nothing. Run it again at any time: only what is new is added.
    """
    data = sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
    conversations = transcripts.read(data, "standard input" if file == "-" else file, encoding)
    options = {"model": model, "max_input_tokens": max_input_tokens}
    given = {name: value for name, value in options.items() if value}
    for conversation in conversations:
        conversation.user_id = user_id or conversation.user_id
        conversation.settings |= given
        if conversation.export:
            conversation.export.own_settings |= given
    outcomes = importing.store(client, conversations, session)
    for outcome in outcomes:
        for warning in outcome.warnings:
            note(f"{outcome.session_id}: {warning}")
    if as_json:
        print_json(outcomes)
    else:
        views.imported(Screen(), outcomes)


@app.command()
@connected
def export(
    client: Client,
    session_id: SessionId,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write to this file.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Changes nothing: an export is always JSON.")] = False,
) -> None:
    """Print a session with its settings, pins and facts, as JSON that `keepline import` restores."""
    data = exporting.export(client.get_session(session_id))
    if output:
        output.write_bytes(data)
    else:
        sys.stdout.buffer.write(data)
