"""What one call may ask for. docs/operations.md lists the same figures."""

import re

from keepline_service.errors import InvalidError, LimitError
from keepline_service.model import Message

MIB = 2**20
REQUEST_BYTES = 64 * MIB
MESSAGES_PER_APPEND = 10_000
PARTS_PER_MESSAGE = 2_000
DOCUMENTS = 1_000
DOCUMENT_CHARS = 16 * MIB
SETTINGS_CHARS = 4 * MIB
RULES = 200
KEYWORDS = 1_000
KEYWORD_CHARS = 100
# In RE2's instructions, which a search may run for each byte. Guards and fact rules each have this many.
PATTERN_SIZE = 50_000
GUARD_SECONDS = 2
PROJECTION_CHARS = 4_000
PROJECTION_COPIES = 4_096
# Each is a line of every prompt to the extractor.
FACT_TYPES = 50
DESCRIPTION_CHARS = 200
PINNED_MESSAGES = 1_000
ID_CHARS = 256
DOCUMENT_ID_CHARS = 2_048
KEY_CHARS = 100
VALUE_CHARS = 2_000
QUERY_CHARS = 10_000
DRAFT_CHARS = 100_000
TOOL_ANSWER_CHARS = 100_000
PAGE_BYTES = 3 * MIB
# Work on more text than this leaves the event loop, so that other callers do not wait for it.
INLINE_CHARS = 48_000

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def at_most(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise LimitError(f"{size:,} {what} is past the limit of {limit:,}. Nothing was stored.", limit=what)


def check_id(value: str, field: str, *, required: bool = True) -> str:
    if required and not value:
        raise InvalidError(f"{field} is required")
    at_most(len(value), ID_CHARS, f"characters in {field}")
    if _CONTROL.search(value):
        raise InvalidError(f"{field} must not contain control characters")
    return value


def check_message(message: Message) -> None:
    if message.id or message.name:
        check_id(message.id, '"id"', required=False)
        at_most(len(message.name), ID_CHARS, 'characters in "name"')
    parts = len(message.parts) + len(message.calls) + len(message.results)
    at_most(parts, PARTS_PER_MESSAGE, "parts, calls and results in a message")
