"""Reads the messages that recall and search have found, as the asking session may see them."""

from collections.abc import Sequence

import sqlalchemy as sa
from msgspec.structs import replace

from keepline_service.model import Message, Utterance
from keepline_service.recall.passages import INDEXED_CHARS, WHOLE_CHARS
from keepline_service.recall.postings import MessageRef, Place
from keepline_service.store.database import Db, Query, arg, each, sql, storable
from keepline_service.store.forks import KIN, copied_from_a_giver
from keepline_service.store.outdated import LATER_WORDS, MESSAGE_IS_OUTDATED, STATES_A_RETRACTED_FACT
from keepline_service.store.schema import forks, messages, sessions
from keepline_service.store.sessions import OF_USER

m, s = messages.c, sessions.c
_FROM_USER = m.role == sql("'user'")
# So far past its mark is a long tool loop searched for a user's message.
_USER_REACH = 200

_wanted = (
    sa.func.unnest(
        arg("pks", sa.ARRAY(sa.BigInteger)), arg("seqs", sa.ARRAY(sa.Integer)), arg("long", sa.ARRAY(sa.Boolean))
    )
    .table_valued("pk", "seq", "long")
    .render_derived()
)
_is_own = m.session_pk == arg("asker")
_text = sa.case((_is_own, m.text), else_=sa.func.coalesce(m.shared_text, m.text))
# A neighbour of a hit is not in the user's index, so all that keeps a message in its own session is checked here.
_is_shared = sa.and_(
    m.role.in_([sql("'user'"), sql("'assistant'")]),
    sa.select(sa.and_(s.gives, s.indexed_seq >= m.seq)).where(s.pk == m.session_pk).scalar_subquery(),
    m.seq > copied_from_a_giver(m.session_pk),
    ~STATES_A_RETRACTED_FACT,
)
_one = (
    sa.select(
        m.session_pk,
        m.seq,
        m.turn,
        m.role,
        m.name,
        m.day,
        m.created_at,
        sa.func.left(_text, sql(str(INDEXED_CHARS))),
        MESSAGE_IS_OUTDATED,
        LATER_WORDS,
    )
    .where(m.session_pk == _wanted.c.pk, m.seq == _wanted.c.seq, _text != sql("''"))
    .where(sa.or_(_is_own, _is_shared))
    .where(sa.or_(arg("with_system", sa.Boolean), m.role.not_in([sql("'system'"), sql("'developer'")])))
    .where(
        sa.or_(
            _wanted.c.long,
            _FROM_USER,
            sa.func.length(sa.func.left(_text, sql(str(WHOLE_CHARS + 1)))) <= sql(str(WHOLE_CHARS)),
        )
    )
    .offset(sql("0"))
    .lateral()
)
_at = Query(sa.select(_one).select_from(_wanted.join(_one, sa.true())))


def _next_from_user(pk: sa.ColumnElement[int], seq: sa.ColumnElement[int]) -> sa.Select[tuple[int, int]]:
    near = m.seq.between(seq, seq + sql(str(_USER_REACH)))
    return sa.select(m.session_pk, m.seq).where(m.session_pk == pk, near, _FROM_USER).order_by(m.seq).limit(sql("1"))


_spread = Query(each("marks", sa.Integer, lambda seq: _next_from_user(arg("pk"), seq)))
_opens_as_a_copy = sa.exists().where(forks.c.session_pk == s.pk, forks.c.seq > sql("0"))
_latest = (
    sa.select(s.pk)
    .where(OF_USER, s.gives, s.pk != arg("pk"), s.pk.not_in(KIN), ~_opens_as_a_copy)
    .order_by(s.pk.desc())
    .limit(arg("count"))
    .subquery()
)
_opening = _next_from_user(_latest.c.pk, sql("1")).lateral()
_openings = Query(sa.select(_opening).select_from(_latest.join(_opening, sa.true())))


async def at(db: Db, asker: int, places: Sequence[Place], *, searching: bool = False) -> dict[MessageRef, Utterance]:
    """The messages by session and seq, for session `asker`.

    Recall wants no system message, nor a long reply that is only the neighbour of a hit. A search wants all.
    """
    if not places:
        return {}
    pks, seqs, passages = zip(*places, strict=True)
    long = [searching or bool(passage) for passage in passages]
    rows = await _at(db, asker=asker, pks=pks, seqs=seqs, long=long, with_system=searching, session_pks=list(set(pks)))
    return {(row[0], row[1]): Utterance(*row) for row in rows}


def among_unstored(pk: int, unstored: Sequence[Message], places: Sequence[Place]) -> dict[MessageRef, Utterance]:
    """What `at` would give recall of these messages of session `pk`, once they were stored."""
    by_ref = {(pk, message.seq): message for message in unstored}
    found = {}
    for place in places:
        if (message := by_ref.get(place.message)) and message.role not in ("system", "developer"):
            text = storable(message.text[:INDEXED_CHARS])
            if text and (place.passage or message.role == "user" or len(text) <= WHOLE_CHARS):
                found[place.message] = replace(Utterance.of(pk, message), text=text)
    return found


async def spread(db: Db, pk: int, last_seq: int, count: int) -> list[Place]:
    """About so many of the user's messages, evenly over the log up to `last_seq`."""
    marks = sorted({1 + position * last_seq // count for position in range(count)})
    return sorted({Place(*row) for row in await _spread(db, pk=pk, marks=marks) if row[1] <= last_seq})


async def openings(db: Db, tenant: str, user_id: str, pk: int, count: int) -> list[Place]:
    """The first user message of each of the user's latest other sessions."""
    return [Place(*row) for row in await _openings(db, tenant=tenant, user_id=user_id, pk=pk, count=count)]
