"""Holds trial questions for a while, so that a trial has an address to go back to, and the address has no text."""

from secrets import token_urlsafe

from cachetools import TTLCache

_KEPT, _SECONDS = 1000, 3600


class Questions:
    def __init__(self) -> None:
        self._by_ticket: TTLCache[tuple[int, str], str] = TTLCache(_KEPT, _SECONDS)

    def keep(self, session_pk: int, question: str) -> str:
        """Returns a ticket, which works only with the same session."""
        ticket = token_urlsafe(12)
        self._by_ticket[session_pk, ticket] = question
        return ticket

    def find(self, session_pk: int, ticket: str) -> str | None:
        return self._by_ticket.get((session_pk, ticket))
