"""The `keepline` command."""

import sys

import typer

from keepline import KeeplineError
from keepline_service.cli import admin
from keepline_service.errors import ServiceError, SetupError

app = typer.Typer(
    help="Conversation memory for LLM agents.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(admin.app)


def main() -> None:
    try:
        app(prog_name="keepline")
    except (SetupError, ServiceError, KeeplineError) as error:
        sys.exit(f"keepline: {error}")
