"""The log."""

from collections.abc import Iterable, Sequence
from typing import Any

import sqlalchemy as sa
from msgspec.structs import replace
from sqlalchemy.dialects.postgresql import insert

from keepline_service.formats import parse
from keepline_service.model import EPOCH, Json, Message, Utterance
from keepline_service.recall.passages import INDEXED_CHARS
from keepline_service.store.database import Db, Query, arg, each, sql, storable
from keepline_service.store.schema import messages, rewinds

m = messages.c
COLUMNS = (m.seq, m.turn, m.tokens, m.meter, m.created_at, m.body)
_OWN = m.session_pk == arg("pk")
_TEXT = sa.func.left(m.text, sql(str(INDEXED_CHARS))).label("text")
_READABLE = (m.session_pk, m.seq, m.turn, m.role, m.name, m.day, m.created_at, _TEXT)


def row(pk: int, message: Message) -> Json:
    return {
        "session_pk": pk,
        "seq": message.seq,
        "turn": message.turn,
        "tokens": message.tokens,
        "day": message.created_at.date(),
        "created_at": message.created_at.astimezone(EPOCH.tzinfo),
        "role": message.role,
        "name": storable(message.name),
        "meter": message.meter,
        "message_id": message.id or None,
        "body": message.body,
        "text": storable(message.text),
    }


def read(rows: Iterable[Any]) -> list[Message]:
    """Messages from rows of `COLUMNS`."""
    return list(map(message_of, rows))


def message_of(row: Any) -> Message:
    seq, turn, tokens, meter, created_at, body = row
    message = parse(body)
    # A time that the caller gave keeps its zone, and with it its date.
    when = created_at if message.created_at is EPOCH else message.created_at
    return replace(message, seq=seq, turn=turn, tokens=tokens, meter=meter, created_at=when)


def size_of(rows: Iterable[Any]) -> int:
    """The characters in rows of `COLUMNS`."""
    return sum([len(row["body"]) for row in rows])


def _bounded(columns: Sequence[Any], size: Any, *, backwards: bool = False) -> Query:
    """The rows between `first` and `last`, ending with the one that passes `size` bytes."""
    order = m.seq.desc() if backwards else m.seq
    length = sa.func.octet_length(size)
    before = (sa.func.sum(length).over(order_by=order) - length).label("before")
    span = sa.select(*columns, before).where(_OWN, m.seq.between(arg("first"), arg("last")))
    rows = span.order_by(order).subquery()
    return Query(sa.select(*list(rows.c)[:-1]).where(rows.c.before < arg("size", sa.BigInteger)).order_by(rows.c.seq))


# Both return rows in the order of the log. One fills up from `first`, the other from `last`.
forwards = _bounded(COLUMNS, m.body)
backwards = _bounded(COLUMNS, m.body, backwards=True)
_readable_span = _bounded(_READABLE, m.text)
at = Query(sa.select(*COLUMNS).where(_OWN, m.seq == sa.any_(arg("seqs", sa.ARRAY(sa.Integer)))).order_by(m.seq))
turn_at = Query(sa.select(m.turn).where(_OWN, m.seq == arg("seq")))
# A long tool loop is searched only so far back for the user's messages before the latest one.
_USER_REACH = 5000
latest_from_user = Query(
    sa.select(*COLUMNS)
    .where(
        _OWN,
        m.role == sql("'user'"),
        m.seq.between(arg("last", sa.Integer) - sql(str(_USER_REACH)), arg("last", sa.Integer)),
    )
    .order_by(m.seq.desc())
    .limit(arg("count"))
)
known_ids = Query(each("ids", sa.Text, lambda wanted: sa.select(m.message_id).where(_OWN, m.message_id == wanted)))

_readable_at = Query(sa.select(*_READABLE).where(_OWN, m.seq == sa.any_(arg("seqs", sa.ARRAY(sa.Integer)))))

delete_after = Query(sa.delete(messages).where(_OWN, m.seq > arg("seq")))
note_rewind = Query(insert(rewinds).values(session_pk=arg("pk"), number=arg("number"), seq=arg("seq")))


async def readable_span(db: Db, pk: int, first: int, last: int, size: int) -> list[Utterance]:
    return [Utterance(*row) for row in await _readable_span(db, pk=pk, first=first, last=last, size=size)]


async def readable_at(db: Db, pk: int, seqs: Sequence[int]) -> list[Utterance]:
    """In the order of `seqs`."""
    found = {row["seq"]: Utterance(*row) for row in await _readable_at(db, pk=pk, seqs=seqs)}
    return [found[seq] for seq in seqs if seq in found]
