"""The commands for a support team: what is open across the tenant, searching, and taking things back."""

import sys
from dataclasses import asdict
from enum import StrEnum
from functools import partial
from itertools import islice
from typing import Annotated

import typer

from keepline import Client
from keepline._types import FactId
from keepline_service.cli import views
from keepline_service.cli.connection import connected
from keepline_service.cli.options import MAX_NUMBER, AsJson, Limit, SessionId
from keepline_service.cli.terminal import CommandError, Screen, counted, note, print_json, print_list
from keepline_service.cli.wire import plain_fact

app = typer.Typer()


class _Action(StrEnum):
    review = "review"
    block = "block"


@app.command()
@connected
def promises(
    client: Client,
    overdue: Annotated[bool, typer.Option("--overdue", help="Only those that were due before today, in UTC.")] = False,
    user_id: Annotated[str, typer.Option(help="Only this user's.")] = "",
    limit: Limit = 0,
    as_json: AsJson = False,
) -> None:
    """List the open promises of all sessions, the earliest due first."""
    found = islice(client.promises(user_id=user_id, overdue=overdue), limit or None)
    print_list(found, as_json, plain_fact, views.promises, "no promise is overdue" if overdue else "no promise is open")


@app.command()
@connected
def flagged(
    client: Client,
    session: Annotated[str, typer.Option(metavar="ID", help="Only this session's.")] = "",
    action: Annotated[_Action | None, typer.Option(help="Only those with this action.")] = None,
    limit: Limit = 0,
    as_json: AsJson = False,
) -> None:
    """List the drafts that the reply check did not allow, newest first."""
    found = client.flagged_replies(session_id=session, action=action)  # type: ignore[arg-type]
    print_list(islice(found, limit or None), as_json, asdict, views.flagged, "no flagged reply was found")


@app.command()
@connected
def user(
    client: Client,
    user_id: Annotated[str, typer.Argument(metavar="USER_ID")],
    everything: Annotated[
        bool, typer.Option("--everything", help="Every fact in the user's sessions, of any scope and status.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show what is remembered about a user: the facts that follow them into a new session."""
    found = client.user_facts(user_id, everything=everything)
    print_list(found, as_json, plain_fact, partial(views.facts, session_id=""), "no fact about this user was found")


@app.command()
@connected
def usage(client: Client, limit: Limit = 0, as_json: AsJson = False) -> None:
    """Show the tokens saved and spent on each day, newest first."""
    print_list(islice(client.usage(), limit or None), as_json, asdict, views.usage, "no context has been built yet")


@app.command()
@connected
def search(
    client: Client,
    query: Annotated[str, typer.Argument(metavar="TEXT", help="The words to look for.")],
    session: Annotated[str, typer.Option(metavar="ID", help="Search this session.")] = "",
    user_id: Annotated[str, typer.Option(help="Search all of this user's sessions.")] = "",
    limit: Annotated[int, typer.Option(min=1, max=100, metavar="N", help="The most to list.")] = 10,
    as_json: AsJson = False,
) -> None:
    """Search the messages of one session or one user, best match first."""
    if bool(session) == bool(user_id):
        raise CommandError("give either --session or --user-id; `keepline sessions TEXT` finds a session")
    find = client.get_session(session).search if session else partial(client.search_user, user_id)
    print_list(find(query, limit=limit), as_json, asdict, views.hits, "no message matches")


@app.command()
@connected
def retract(
    client: Client,
    session_id: SessionId,
    number: Annotated[
        int, typer.Argument(metavar="FACT", min=1, max=MAX_NUMBER, help="The fact's id in that session.")
    ],
    as_json: AsJson = False,
) -> None:
    """Withdraw a fact. Name the session that it was stated in. It stays in the history."""
    # With its session, the number cannot be taken for that of a fact from another one.
    fact = client.get_session(session_id).retract_fact(FactId.of(number, session_id))
    if as_json:
        print_json(plain_fact(fact))
    else:
        Screen().line("retracted ", views.statement(fact))


@app.command()
@connected
def delete(
    client: Client,
    session_id: Annotated[str, typer.Argument(metavar="[ID]", help="The session to erase.")] = "",
    user_id: Annotated[str, typer.Option(help="Erase every session of this user instead.")] = "",
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    as_json: AsJson = False,
) -> None:
    """Erase a session, or all of a user's, with everything that came from them. This cannot be undone."""
    if bool(session_id) == bool(user_id):
        raise CommandError("give either a session's ID or --user-id")
    if not yes:
        if not sys.stdin.isatty():
            raise CommandError("this cannot be undone, and there is no terminal to ask on; pass --yes")
        what = f"the session {session_id!r}" if session_id else f"every session of the user {user_id!r}"
        typer.confirm(f"Erase {what} for good?", abort=True, err=True)
    if user_id:
        deleted = client.delete_user(user_id)
    elif client.get_session(session_id).delete():
        deleted = 1
    else:
        deleted = 0
    if as_json:
        print_json({"deleted_sessions": deleted})
    else:
        note(f"erased {counted(deleted, 'session')}" if deleted else "there was no such session, so nothing was erased")
