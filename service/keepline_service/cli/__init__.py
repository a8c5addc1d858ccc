"""The `keepline` command."""

import gc
import os
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from keepline import KeeplineError
from keepline_service.cli import admin, commands, evaluation, support, templates
from keepline_service.cli.terminal import CommandError, note
from keepline_service.errors import ServiceError, SetupError

_ALLOCATIONS_PER_COLLECTION = 200_000


class _Commands(TyperGroup):
    """Ends each failure that a user can act on with one line and exit status 1."""

    def invoke(self, ctx: Any) -> Any:
        try:
            result = super().invoke(ctx)
            sys.stdout.flush()
            return result
        except BrokenPipeError:
            # Python flushes once more as it exits, and would complain again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            problem = "the output pipe was closed before everything was written"
        except OSError as error:
            problem = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        except UnicodeEncodeError as error:
            # Python keeps an argument's undecodable bytes as surrogates, which fail wherever they are first sent.
            problem = f"“{error.object[:80]}” is not UTF-8 text; check the terminal's encoding"
        except KeeplineError as error:
            hint = " (Here, pass --api-key or set KEEPLINE_API_KEY.)" if error.reason == "KEY_REQUIRED" else ""
            problem = f"{error}{hint}"
        except (CommandError, SetupError, ServiceError) as error:
            problem = str(error)
        note(problem)
        raise typer.Exit(1)


app = typer.Typer(
    cls=_Commands,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(commands.app)
app.add_typer(support.app)
app.add_typer(templates.app, name="templates")
app.add_typer(admin.app)
app.add_typer(evaluation.app)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"keepline {version('keepline-service')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Conversation memory for LLM agents. New here? Run `keepline demo`."""


def main() -> None:
    # gRPC would log each failed TLS handshake, which the error that follows already describes.
    os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
    # Keepline forks only to exec Postgres, and gRPC's fork handlers can crash that child.
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    # The classifier's matrices are small. OpenBLAS's threads would gain nothing, and spin after each product.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # By default, collections that find nothing take a third of the time that the imports do.
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    app(prog_name="keepline")
