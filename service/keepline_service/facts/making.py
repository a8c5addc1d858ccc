"""Makes a fact of a proposal. Its type and its message decide its scope, rank and slot, never its proposer."""

import re
from hashlib import blake2b

from msgspec.structs import replace

from keepline_service.facts.types import NOTE, REMARK, UNLABELLED, UPDATE, FactTypes, fact_types, rank_of
from keepline_service.model import (
    ADDITIONAL,
    NOBODY,
    REMEMBERED,
    USER,
    Fact,
    FactType,
    Message,
    Proposal,
    Rank,
    Source,
    Subject,
)
from keepline_service.text import compact, fold

# Spaces and punctuation, apart from a decimal mark, a percent sign and a currency sign.
_VARIES = re.compile(r"(?!(?<=\d)(?:\.\d|,\d\d?(?!\d)))(?:[^\w%$€£¥]|_)")


def make_fact(proposal: Proposal, origin: Message, session_pk: int, extractor: str, types: FactTypes) -> Fact:
    """A fact with no id yet."""
    source: Source = "operator" if extractor == "operator" else origin.source
    if source == "user" and origin.results and proposal.quote not in origin.prose:
        source = "tool"
    fact_type = types.of(proposal.kind, proposal.key)
    subject = proposal.subject
    if subject == NOBODY and _describes_a_person(fact_type) and (source == "user" or extractor == "operator"):
        subject = Subject("speaker", origin.name) if source == "user" and origin.name else USER
    rank = Rank.OPERATOR if extractor == "operator" else _rank(fact_type, source, subject)
    if proposal.key in (UPDATE, REMARK):
        # The same words, such as "never mind", mean something else each time.
        identity = _hash(f"{UPDATE}\0{origin.seq}\0{proposal.value}")
    else:
        identity = slot(fact_type, proposal.key, proposal.value, subject)
    return Fact(
        session_pk=session_pk,
        id=0,
        kind=proposal.kind,
        key=proposal.key,
        value=proposal.value,
        subject_key=subject.key,
        subject_value=subject.value,
        quote=proposal.quote,
        origin_seq=origin.seq,
        origin_turn=origin.turn,
        origin_date=origin.created_at.date(),
        source=source,
        extractor=extractor,
        scope="user" if _follows_the_user(fact_type, source, subject, extractor) else "session",
        rank=rank,
        slot=identity,
        due=proposal.due,
    )


def make_note(text: str, origin: Message, session_pk: int) -> Fact:
    """A model's own note. It follows the user, and takes no room from what people asked for or promised."""
    note = make_fact(Proposal("entity", NOTE, text, ""), origin, session_pk, REMEMBERED, fact_types())
    return replace(note, source="assistant", scope="user", rank=Rank.PERSONAL)


def has_one_value(fact_type: FactType, subject: Subject) -> bool:
    """A user has one phone. The phones that an assistant looks up are nobody's, and there may be many."""
    return fact_type.single and subject != ADDITIONAL and (subject != NOBODY or not _describes_a_person(fact_type))


def slot(fact_type: FactType, key: str, value: str, subject: Subject) -> int:
    """Facts can repeat or displace each other only within a slot, so a merge reads only those slots."""
    if has_one_value(fact_type, subject):
        return _hash(f"{key}\0{compact(subject.text)}")
    speaker = subject.value if subject.key == "speaker" else ""
    return _hash(f"{fact_type.kind}\0{speaker}\0{essence(value)}")


def essence(value: str) -> str:
    """The value less what people vary as they type it. $49.99 and $4,999 stay apart, and so do two emails."""
    return fold(value) if "@" in value else _VARIES.sub("", fold(value)) or value


def _hash(identity: str) -> int:
    return int.from_bytes(blake2b(identity.encode(), digest_size=8).digest(), signed=True)


def _describes_a_person(fact_type: FactType) -> bool:
    return fact_type.scope == "user" and fact_type.kind in ("entity", "preference", "constraint")


def _follows_the_user(fact_type: FactType, source: Source, subject: Subject, extractor: str) -> bool:
    if fact_type.scope == "session":
        return False
    if fact_type.kind == "entity":
        return subject.is_speaker or (subject != NOBODY and fact_type.rank != Rank.CONTACT and source != "tool")
    return extractor == "operator" or _binds(fact_type, source)


def _binds(fact_type: FactType, source: Source) -> bool:
    """What a tool returned binds nobody, and a user's report of a promise is a claim."""
    return source != "tool" and (fact_type.kind, source) != ("promise", "user")


def _rank(fact_type: FactType, source: Source, subject: Subject) -> int:
    rank = rank_of(fact_type)
    if fact_type.kind != "entity":
        return rank if _binds(fact_type, source) else Rank.DETAIL
    if rank not in (Rank.CONTACT, Rank.USER_IDENTIFIER) or subject.is_speaker:
        return rank
    if source == "tool" or (source == "assistant" and fact_type.key == UNLABELLED):
        return Rank.LISTED
    return Rank.IDENTIFIER if source == "assistant" else Rank.USER_IDENTIFIER
