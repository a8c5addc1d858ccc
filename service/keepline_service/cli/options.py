"""The arguments and options that several commands take."""

from typing import Annotated

import typer

# Seqs, fact ids and versions are 32-bit in the API.
MAX_NUMBER = 2**31 - 1

SessionId = Annotated[str, typer.Argument(metavar="ID", help="The session, as `keepline sessions` lists it.")]
Limit = Annotated[int, typer.Option(min=0, max=10**9, metavar="N", help="The most to list; 0 for all.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
