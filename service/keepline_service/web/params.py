"""Reads query strings and forms. A blank value, as an empty form field sends, counts as absent."""

import re
from collections.abc import Mapping, Sequence
from urllib.parse import parse_qsl

from starlette.requests import Request

from keepline_service.doors.http import content_type, read_body
from keepline_service.errors import InvalidError

# Leaves room to add a page to it within Postgres's integer.
MAX_NUMBER = 2_000_000_000
# The same for Postgres's bigint, which the keys of rows are.
MAX_PK = 2**62
_FORM_BYTES, _FORM_FIELDS = 256 * 1024, 20
_DIGITS = re.compile(r"[0-9]{1,19}")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


class Params:
    def __init__(self, values: Mapping[str, str]) -> None:
        self._values = values

    @classmethod
    async def of(cls, request: Request) -> "Params":
        return cls({**request.query_params, **await _form(request)})

    @classmethod
    async def of_form(cls, request: Request) -> "Params":
        return cls(await _form(request))

    def text(self, name: str, most: int = 1000) -> str:
        value = self._values.get(name, "")
        if len(value) > most:
            raise InvalidError(f"“{name}” can have at most {most:,} characters.")
        if _UNSTORABLE.search(value):
            raise InvalidError(f"“{name}” must be UTF-8 text without NUL.")
        return value

    def number(self, name: str, least: int = 0, most: int = MAX_NUMBER) -> int | None:
        if not (value := self._values.get(name, "").strip()):
            return None
        if not _DIGITS.fullmatch(value) or not least <= int(value) <= most:
            raise InvalidError(f"“{name}” must be a whole number from {least:,} to {most:,}.")
        return int(value)

    def required_number(self, name: str) -> int:
        if (value := self.number(name)) is None:
            raise InvalidError(f"“{name}” is required.")
        return value

    def choice(self, name: str, choices: Sequence[str]) -> str:
        value = self._values.get(name, "")
        if value and value not in choices:
            raise InvalidError(f"“{name}” must be one of: {', '.join(choices)}.")
        return value


async def _form(request: Request) -> dict[str, str]:
    if request.method != "POST" or not (body := await read_body(request, _FORM_BYTES, "a form")):
        return {}
    if content_type(request) != "application/x-www-form-urlencoded":
        raise InvalidError("A form must be sent as application/x-www-form-urlencoded.")
    try:
        return dict(parse_qsl(body.decode(), errors="strict", max_num_fields=_FORM_FIELDS))
    except ValueError:
        raise InvalidError("The form has too many fields or is not UTF-8.") from None
