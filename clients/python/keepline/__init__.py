"""Python client for Keepline, conversation memory for LLM agents."""

from keepline._client import AsyncClient, AsyncSession, Client, Session
from keepline._errors import BudgetError, ConflictError, KeeplineError, NotFoundError
from keepline._transport import TLS
from keepline._types import Context, Fact, Finding, FlaggedReply, Hit, SessionSettings, StoredMessage, Usage, Verdict

__all__ = [
    "TLS",
    "AsyncClient",
    "AsyncSession",
    "BudgetError",
    "Client",
    "ConflictError",
    "Context",
    "Fact",
    "Finding",
    "FlaggedReply",
    "Hit",
    "KeeplineError",
    "NotFoundError",
    "Session",
    "SessionSettings",
    "StoredMessage",
    "Usage",
    "Verdict",
]
