"""The templates, and the formats that they use."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlencode

import jinja2
from markupsafe import Markup
from msgspec.structs import asdict
from starlette.responses import Response

from keepline_service.context.blocks import Line
from keepline_service.context.report import Report
from keepline_service.store.database import Row
from keepline_service.text import clip
from keepline_service.web import legible


def url(path: str, **query: object) -> str:
    given = {name: value for name, value in query.items() if value is not None and value != ""}
    return f"{path}?{urlencode(given)}" if given else path


def _counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def _size(size: int) -> str:
    return f"{size / 1e6:.1f} MB" if size >= 1e6 else f"{size / 1e3:.0f} kB" if size >= 1e3 else f"{size} bytes"


def _time(time: datetime) -> str:
    return time.astimezone(UTC).isoformat(" ", "seconds")[:19]


def _said_at(message: Row) -> str:
    """In the zone that the message came with, because its facts and the model's context have that zone's date."""
    time, day = message["created_at"], message["day"]
    with suppress(ValueError):
        given = datetime.fromisoformat(message["given_time"] or "")
        if given.utcoffset() and given == time:
            return given.isoformat(" ", "seconds")
    return _time(time) if time.astimezone(UTC).date() == day else str(day)


def _with_recall_marked(text: str, lines: list[Line]) -> Markup:
    recalled = {line.text.rstrip("\n") for line in lines if line.zone == "recall"}
    return legible.marked(text, [line.span() for line in re.finditer(".+", text) if line[0] in recalled])


def _zones(report: Report) -> list[tuple[str, int, float, float]]:
    """Each zone's name and tokens, with its offset and width as percentages of the budget."""
    zones, start = [], 0
    for name, tokens in asdict(report.tokens).items():
        if tokens > 0:
            zones.append((name, tokens, round(100 * start / report.budget, 2), round(100 * tokens / report.budget, 2)))
            start += tokens
    return zones


def _finalize(value: Any) -> Any:
    """Applies to everything that a template prints, so that no template has to remember it."""
    return legible.visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("keepline_service.web"),
    autoescape=True,
    finalize=_finalize,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals |= {"url": url, "tenant": "", "signed_in": False, "session": None}
_templates.filters |= {
    "n": "{:,}".format,
    "counted": _counted,
    "size": _size,
    "time": _time,
    "said_at": _said_at,
    "with_recall_marked": _with_recall_marked,
    "words": lambda name: name.replace("_", " "),
    "zones": _zones,
    "clip": clip,
}


def render(template: str, http_status: int = 200, /, **values: Any) -> Response:
    html = _templates.get_template(f"{template}.html").render(values)
    return Response(html, http_status, media_type="text/html")
