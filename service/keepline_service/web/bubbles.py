"""Messages as the pages show them, whichever API they were written for. Media is named, never loaded."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from keepline_service.formats import parse, to_json
from keepline_service.model import Image, Json, Message, Part
from keepline_service.store import inspection
from keepline_service.store.database import Db, Row
from keepline_service.text import clip

# A larger body is mostly media or one long text, and its readable copy serves instead.
_BODY_BYTES = 32_000
_PIECES, _SENT_PIECES = 12, 200
_LABEL_CHARS, _URL_CHARS, _TYPE_CHARS = 120, 200, 80


@dataclass(frozen=True, slots=True)
class Piece:
    kind: Literal["text", "code", "note"]
    text: str
    label: str = ""


@dataclass(frozen=True, slots=True)
class Bubble:
    role: str
    name: str
    pieces: list[Piece]
    clipped: bool


async def stored(db: Db, pk: int, seqs: Sequence[int], chars: int) -> list[tuple[Row, Bubble]]:
    rows = await inspection.messages(db, pk=pk, seqs=seqs, chars=chars + 1, body_bytes=_BODY_BYTES)
    return [(row, _bubble(parse(row["body"]), chars) if row["body"] else _large(row, chars)) for row in rows]


def sent(item: Json, chars: int) -> Bubble:
    """One entry of a provider's request body."""
    return _bubble(parse(to_json(item)), chars, _SENT_PIECES)


def _large(row: Row, chars: int) -> Bubble:
    piece = Piece("code" if row["role"] == "tool" else "text", clip(row["text"], chars))
    return Bubble(row["role"], row["name"], [piece if piece.text else Piece("note", "Content without text")], True)


def _bubble(message: Message, chars: int, most_pieces: int = _PIECES) -> Bubble:
    pieces: list[Piece] = []
    clipped = False
    for piece in _pieces(message):
        if chars <= 0 or len(pieces) == most_pieces:
            clipped = True
            break
        pieces.append(Piece(piece.kind, clip(piece.text, chars), clip(piece.label, _LABEL_CHARS)))
        chars -= len(piece.text)
    return Bubble("operator" if message.by_operator else message.role, message.name, pieces, clipped or chars < 0)


def _pieces(message: Message) -> Iterator[Piece]:
    for result in message.results:
        yield Piece(
            "code", result.text, f"{'error from' if result.is_error else 'result of'} {result.call_id or 'a call'}"
        )
        yield from map(_piece, result.media)
    yield from map(_piece, filter(None, message.parts))
    for call in message.calls:
        yield Piece("code", f"{call.name}({call.arguments})", f"tool call {call.id}")


def _piece(part: Part) -> Piece:
    if isinstance(part, str):
        return Piece("text", part)
    if isinstance(part, Image):
        source = part.url[:_URL_CHARS].partition(",")[0] if part.url.startswith("data:") else part.url
        return Piece("note", f"Image, not loaded: {clip(source, _URL_CHARS)}")
    return Piece("note", f"Provider content: {clip(str(part.item.get('type')), _TYPE_CHARS)}")
