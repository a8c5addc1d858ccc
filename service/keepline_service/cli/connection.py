"""The options with which every client command reaches a server."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from keepline import TLS, Client
from keepline_service.cli.terminal import CommandError


def _option(variable: str, metavar: str, text: str) -> Any:
    return typer.Option(envvar=variable, metavar=metavar, help=text, rich_help_panel="Connection")


def _connect(
    *,
    address: Annotated[str, _option("KEEPLINE_ADDRESS", "HOST:PORT", "The server's gRPC address.")] = "127.0.0.1:50051",
    api_key: Annotated[str | None, _option("KEEPLINE_API_KEY", "KEY", "From `keepline keys create`.")] = None,
    tls: Annotated[
        bool,
        typer.Option(
            "--tls", envvar="KEEPLINE_USE_TLS", help="Use TLS. The files below imply it.", rich_help_panel="Connection"
        ),
    ] = False,
    ca_cert: Annotated[Path | None, _option("KEEPLINE_CA_CERT", "PEM", "Trust this authority only.")] = None,
    client_cert: Annotated[Path | None, _option("KEEPLINE_CLIENT_CERT", "PEM", "Certificate for mutual TLS.")] = None,
    client_key: Annotated[Path | None, _option("KEEPLINE_CLIENT_KEY", "PEM", "Its private key.")] = None,
) -> Client:
    if bool(client_cert) != bool(client_key):
        raise CommandError("mutual TLS needs both --client-cert and --client-key")
    if address.startswith(("http://", "https://")):
        raise CommandError("--address takes HOST:PORT, such as 127.0.0.1:50051, and not a URL; for TLS add --tls")
    secure = tls or ca_cert or client_cert
    return Client(address, api_key, tls=TLS(ca_cert, client_cert, client_key) if secure else None)


def connected(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the connection options in place of its first parameter, which gets the open client."""
    shared = inspect.signature(_connect).parameters
    _, *own = inspect.signature(command).parameters.values()

    @wraps(command)
    def run(**given: Any) -> None:
        with _connect(**{name: given.pop(name) for name in shared}) as client:
            command(client, **given)

    run.__signature__ = inspect.Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *shared.values())}
    return run
