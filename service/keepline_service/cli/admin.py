"""The commands that work on the database itself: serve, worker, migrate, psql and keys."""

import os
import re
import signal
import subprocess
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar
from urllib.parse import unquote

import typer

from keepline_service.cli import views
from keepline_service.cli.options import AsJson
from keepline_service.cli.terminal import CommandError, note, print_list
from keepline_service.limits import check_id

if TYPE_CHECKING:
    from keepline_service.store.database import Db

T = TypeVar("T")

# The commands import the server when they run, so that the client commands and --help start quickly.
app = typer.Typer()
keys = typer.Typer(help="Make, list and revoke API keys.", no_args_is_help=True)
app.add_typer(keys, name="keys")

DataDir = Annotated[
    Path | None,
    typer.Option(
        help="Folder of the embedded Postgres, used when KEEPLINE_DATABASE_URL is not set.",
        envvar="KEEPLINE_DATA_DIR",
    ),
]


@app.command()
def serve(
    data_dir: DataDir = None,
    host: Annotated[
        str, typer.Option(help="Address to listen on. Anything but loopback needs an API key.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="gRPC port.")] = 50051,
    http_port: Annotated[int, typer.Option(min=0, max=65535, help="Port of the inspector and /metrics.")] = 8051,
    worker: Annotated[bool, typer.Option(help="Run the background worker in this process.")] = True,
    processes: Annotated[int, typer.Option(min=1, help="Server processes that share the gRPC port.")] = 1,
) -> None:
    """Migrate the database and run the service."""
    from keepline_service import config
    from keepline_service.cli import running

    running.serve(config.load(data_dir=data_dir), running.Listen(host, port, http_port, worker, processes))


@app.command()
def worker(
    data_dir: DataDir = None,
    host: Annotated[str, typer.Option(help="Address on which to serve /metrics.")] = "127.0.0.1",
    http_port: Annotated[int | None, typer.Option(min=0, max=65535, help="Serve /metrics on this port.")] = None,
) -> None:
    """Run the background worker alone."""
    from keepline_service import config
    from keepline_service.cli import running

    running.serve(config.load(data_dir=data_dir), running.Listen(host, None, http_port))


@app.command()
def migrate(data_dir: DataDir = None) -> None:
    """Bring the database to the current schema. `serve` does this too."""
    from keepline_service.store import keys as key_store

    # Connecting migrates, so any query will do.
    _with_database(data_dir, key_store.any_key)
    typer.echo("The schema is up to date.", err=True)


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def psql(context: typer.Context, data_dir: DataDir = None) -> None:
    """Open psql on Keepline's database. Other arguments go to psql, as in `keepline psql -c "..."`."""
    from keepline_service import config
    from keepline_service.cli.database import database
    from keepline_service.store.embedded import binary

    with database(config.load(data_dir=data_dir)) as url:
        # Other users can read a process's arguments, but not its environment.
        url, password = _without_password(url)
        environment = os.environ | {"PGCLIENTENCODING": "UTF8"} | ({"PGPASSWORD": password} if password else {})
        # In psql, Ctrl-C cancels a query.
        signal.signal(signal.SIGINT, lambda *_: None)
        raise typer.Exit(subprocess.call([binary("psql"), "--dbname", url, *context.args], env=environment))


def _without_password(url: str) -> tuple[str, str]:
    """libpq takes a password after the user's name or as a parameter, and the last one counts."""
    passwords = [""]
    if found := re.match(r"(\w+://[^:@/]*):([^@/]*)(@.*)", url):
        url = found[1] + found[3]
        passwords.append(found[2])
    place, _, query = url.partition("?")
    parameters = query.split("&")
    passwords += [one.removeprefix("password=") for one in parameters if one.startswith("password=")]
    query = "&".join(one for one in parameters if not one.startswith("password="))
    return f"{place}?{query}" if query else place, unquote(passwords[-1])


@keys.command()
def create(
    tenant: Annotated[str, typer.Option(help='Whose sessions the key opens. Those made with no key are in "default".')],
    name: Annotated[str, typer.Option(help="A note on what the key is for.")] = "",
    data_dir: DataDir = None,
) -> None:
    """Print a new key. It is stored only as a hash, and from now on every call needs one."""
    from keepline_service.memory.access import DEFAULT_TENANT, create_key
    from keepline_service.store import finding
    from keepline_service.store import keys as key_store

    _check(tenant, "--tenant")
    _check(name, "--name", required=False)

    async def make(db: "Db") -> tuple[str, bool]:
        opened = {tenant, *(key["tenant"] for key in await key_store.every(db) if not key["revoked_at"])}
        locked_out = DEFAULT_TENANT not in opened and bool(await finding.page(db, DEFAULT_TENANT, "", "", 0, 1))
        return await create_key(db, tenant, name), locked_out

    key, locked_out = _with_database(data_dir, make)
    typer.echo(key)
    if locked_out:
        note(
            f'the sessions that were made without a key are in the tenant "{DEFAULT_TENANT}", which this key does not '
            f"open; `keepline keys create --tenant {DEFAULT_TENANT}` makes one that does"
        )


@keys.command("list")
def list_keys(data_dir: DataDir = None, as_json: AsJson = False) -> None:
    """List the keys by id. A key starts with kl_ and its id."""
    from keepline_service.store import keys as key_store

    columns = ("id", "tenant", "name", "created_at", "revoked_at")
    rows = [{column: row[column] for column in columns} for row in _with_database(data_dir, key_store.every)]
    print_list(rows, as_json, dict, views.keys, "there are no keys; `keepline keys create` makes one")


@keys.command()
def revoke(
    key_id: Annotated[str, typer.Argument(metavar="ID", help="From `keys list`.")], data_dir: DataDir = None
) -> None:
    """Revoke a key. When this returns, no replica accepts it."""
    from keepline_service.memory.access import revoke_key

    _check(key_id, "ID")
    if not _with_database(data_dir, lambda db: revoke_key(db, key_id)):
        raise CommandError("there is no key with that id; `keepline keys list` shows them")


def _check(value: str, option: str, *, required: bool = True) -> None:
    # Raises for bytes that were not UTF-8, which the driver would report as a fault in the query.
    value.encode()
    check_id(value, option, required=required)


def _with_database(data_dir: Path | None, work: "Callable[[Db], Awaitable[T]]") -> T:
    import uvloop

    from keepline_service import config
    from keepline_service.cli.database import database
    from keepline_service.store.migrate import migrate
    from keepline_service.store.pool import connect

    settings = config.load(data_dir=data_dir)

    async def connected(url: str) -> T:
        async with connect(url, 1) as pool:
            await migrate(pool, url)
            return await work(pool)

    with database(settings) as url:
        return uvloop.run(connected(url))
