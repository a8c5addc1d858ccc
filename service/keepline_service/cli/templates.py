"""`keepline templates`: applies a template from a file, and shows and restores its versions."""

import json
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from keepline import Client
from keepline.v1 import memory_pb2 as pb
from keepline_service.cli import views
from keepline_service.cli.connection import connected
from keepline_service.cli.options import MAX_NUMBER, AsJson
from keepline_service.cli.terminal import CommandError, note, print_json, print_list
from keepline_service.cli.wire import checked_keywords, keywords, plain
from keepline_service.model import Json

app = typer.Typer(no_args_is_help=True, help="Settings that many sessions follow.")

Name = Annotated[str, typer.Argument(metavar="NAME", help="The template.")]
_VERSION: dict[str, Any] = {"min": 1, "max": MAX_NUMBER}


@app.command()
@connected
def apply(
    client: Client,
    name: Name,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The settings: TOML if it ends in .toml, else JSON.")],
    as_json: AsJson = False,
) -> None:
    """Make a template hold exactly the settings in a file. If it does already, nothing changes."""
    _report(client.template(name, replace=True, **_read(file)), as_json)


@app.command("list")
@connected
def list_templates(client: Client, as_json: AsJson = False) -> None:
    """List the templates, each with its latest version."""
    _list(client.templates(), as_json)


@app.command()
@connected
def history(client: Client, name: Name, as_json: AsJson = False) -> None:
    """List a template's versions, newest first."""
    _list(client.template_versions(name), as_json)


@app.command()
@connected
def show(
    client: Client,
    name: Name,
    version: Annotated[int | None, typer.Option(metavar="N", help="In place of the latest.", **_VERSION)] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Changes nothing: this is always JSON.")] = False,
) -> None:
    """Print a template's settings, as JSON that `apply` reads."""
    print_json(keywords(client.get_template(name, version).settings))


@app.command()
@connected
def restore(
    client: Client,
    name: Name,
    version: Annotated[int, typer.Argument(metavar="VERSION", help="The one to bring back.", **_VERSION)],
    as_json: AsJson = False,
) -> None:
    """Make a new version with the settings of an earlier one."""
    _report(client.restore_template(name, version), as_json)


def _read(file: Path) -> Json:
    is_toml = file.suffix.lower() == ".toml"
    try:
        text = file.read_text("utf-8-sig")
        if not text.strip():
            raise ValueError("the file is empty, and would remove every setting")
        return checked_keywords(tomllib.loads(text) if is_toml else json.loads(text, object_pairs_hook=_each_once))
    except UnicodeDecodeError:
        raise CommandError(f"{file} is not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, json.JSONDecodeError, RecursionError) as error:
        raise CommandError(f"{file} is not valid {'TOML' if is_toml else 'JSON'}: {error}") from None
    except ValueError as error:
        raise CommandError(f"{file}: {error}") from None


def _each_once(pairs: list[tuple[str, Any]]) -> Json:
    """A bad merge can leave a key twice, and JSON would keep the last in silence."""
    members: Json = {}
    for key, value in pairs:
        if key in members:
            raise ValueError(f"the key {key!r} is given twice")
        members[key] = value
    return members


def _report(template: pb.Template, as_json: bool) -> None:
    if as_json:
        print_json({"name": template.name, "version": template.version})
    else:
        note(f"{template.name} is at version {template.version}")


def _list(templates: Iterable[pb.Template], as_json: bool) -> None:
    none = "there are no templates yet; `keepline templates apply` makes one"
    print_list(templates, as_json, plain, views.templates, none)
