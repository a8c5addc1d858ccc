"""Which Postgres a command works on."""

from collections.abc import Iterator
from contextlib import contextmanager

from keepline_service.config import Config
from keepline_service.store.embedded import embedded_postgres


@contextmanager
def database(config: Config) -> Iterator[str]:
    """The URL of the configured Postgres, or of the embedded one, which runs for as long as this is open."""
    if config.database_url:
        yield config.database_url.get_secret_value()
    else:
        with embedded_postgres(config.data_dir) as url:
            yield url
