"""A private Postgres in a folder, shared by every process that opens that folder."""

from keepline_service.store.embedded.programs import binary
from keepline_service.store.embedded.server import embedded_postgres

__all__ = ["binary", "embedded_postgres"]
