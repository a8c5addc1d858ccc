"""Page sizes and page tokens. A token is a position, so rows written meanwhile never shift a page."""

import re
from datetime import date

from keepline_service.errors import InvalidError

# Above any seq or fact id, and within a Postgres integer even with a page added.
MAX_POSITION = 2**30
_TOKEN = re.compile(r"(?:(\d{1,18})\.)?(\d{1,18})", re.A)
_BAD_TOKEN = "page_token must be empty, or the next_page_token of the previous page"


def page_size(asked: int, default: int = 100, most: int = 1000) -> int:
    if asked < 0:
        raise InvalidError("page_size must not be negative")
    return min(asked or default, most)


def position(token: str, most: int = MAX_POSITION) -> tuple[int, int]:
    """The numbers of a token written as "N" or "M.N". Both are 0 for the first page."""
    match = _TOKEN.fullmatch(token or "0")
    if not match or int(match[2]) > most:
        raise InvalidError(_BAD_TOKEN)
    return int(match[1] or 0), int(match[2])


def dated_position(token: str) -> tuple[int, int, int]:
    """The numbers of a token written as "D.M.N", where D is the ordinal of a date."""
    day, _, rest = token.partition(".")
    return position(day, date.max.toordinal())[1], *position(rest)
