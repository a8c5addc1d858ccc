"""CheckReply: gathers the evidence that a draft needs, and records what is flagged."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from itertools import chain

from msgspec.structs import replace

from keepline_service import limits, metrics
from keepline_service.context.config import pinned_texts
from keepline_service.errors import LimitError
from keepline_service.facts.backing import History, Place
from keepline_service.facts.reply import Evidence, check, claims_payout, granted_at, needles
from keepline_service.formats import to_json
from keepline_service.memory.core import Memory
from keepline_service.memory.pacing import offload
from keepline_service.memory.ranking import rankings_for
from keepline_service.memory.session import Session
from keepline_service.model import EPOCH, Action, Fact, Finding, Guard, Message, Rank, Ref
from keepline_service.recall.query import Query
from keepline_service.store import audit, backing
from keepline_service.store import facts as fact_store
from keepline_service.store import messages as message_store
from keepline_service.store.database import storable

_RECENT, _RECENT_BYTES = 80, 8 * limits.MIB
_FACTS_PER_RANK = 500
_OPERATOR_FACTS = 1000
# Of staff and tool messages, in this session and again in the user's others.
_OLDER_BYTES = 8 * limits.MIB
_HITS_PER_NEEDLE = 8
_LEAST_SHARE_OF_BEST_SCORE = 0.3
_MAX_SEARCHES = 40
# Costs as `offload` counts them. The classifier reads the draft and what staff wrote; the rest is only scanned.
_WORK_PER_CLASSIFIED_CHAR, _WORK_PER_SCANNED_CHAR = 10, 0.25


async def check_reply(memory: Memory, ref: Ref, draft: str, system: str | None = None) -> tuple[Action, list[Finding]]:
    """`system` takes the place of the session's system prompt."""
    limits.at_most(len(system or ""), limits.SETTINGS_CHARS, "characters in system")
    limits.at_most(len(draft), limits.DRAFT_CHARS, "characters in a draft")
    async with memory.lock(ref) as locked:
        session = await locked.current()
        wanted, pays = await offload(
            len(draft) * _WORK_PER_CLASSIFIED_CHAR, lambda: (needles(draft), claims_payout(draft))
        )
        needs_evidence = wanted or pays or session.settings.guards
        findings = await _findings(memory, session, draft, system, wanted, pays=pays) if needs_evidence else []
    action: Action = "review" if findings else "allow"
    if any(finding.action == "block" for finding in findings):
        action = "block"
    metrics.verdicts.labels(action).inc()
    if findings:
        readable = to_json([replace(finding, text=storable(finding.text)) for finding in findings])
        await audit.add_verdict(memory.pool, pk=session.pk, action=action, draft=storable(draft), findings=readable)
    return action, findings


async def _findings(
    memory: Memory, session: Session, draft: str, system: str | None, wanted: list[str], *, pays: bool
) -> list[Finding]:
    await session.read_shared(memory.pool)
    tail = session.tail
    settings = session.settings if system is None else replace(session.settings, system=system)
    recent, facts = await _recent(memory, session)
    pins = "\n\n".join(pinned_texts(settings, session.pins))
    evidence = Evidence(pins, recent, tail.last_turn, facts + tail.shared, tail.documents, to_json(settings.state))
    if pays:
        evidence = await _with_payout_history(memory, session, draft, evidence)
    if settings.guards:
        # What a pattern costs cannot be told from the draft's length.
        findings = await asyncio.to_thread(check, draft, _until_deadline(settings.guards), evidence)
    else:
        findings = await offload(_work(draft, evidence), lambda: check(draft, (), evidence))

    unknown = "unknown_identifier"
    if len(recent) < tail.last_seq and any(finding.kind == unknown for finding in findings):
        # Hits are a sample of the log. They can show that an identifier is known, but not that a payout stands.
        wider = _adding(evidence, await _hits(memory, session, wanted))
        again = await offload(_work(draft, wider), lambda: check(draft, (), wider))
        findings = [finding for finding in findings if finding.kind != unknown]
        findings += [finding for finding in again if finding.kind == unknown]
    return sorted(findings, key=lambda finding: finding.start)


def _until_deadline(guards: Sequence[Guard]) -> Iterator[Guard]:
    """Fails a check whose guards run too long. To skip the rest would allow what they forbid."""
    deadline = time.thread_time() + limits.GUARD_SECONDS
    for guard in guards:
        if time.thread_time() > deadline:
            raise LimitError(
                f"The guards are past the limit of {limits.GUARD_SECONDS} seconds on this draft, so it was not "
                "checked. Shorten the counted repeats in their patterns, such as .{0,500}.",
                limit="seconds for guards",
            )
        yield guard


async def _with_payout_history(memory: Memory, session: Session, draft: str, evidence: Evidence) -> Evidence:
    """Adds the grants that may back the draft, and everything since that may have withdrawn them."""
    pool, pk, tenant, user_id = memory.pool, session.pk, session.ref.tenant, session.user_id
    dated = await backing.operator_facts(pool, tenant, user_id, pk, _OPERATOR_FACTS)
    history = History(pk, [(fact, Place(fact.session_pk, seq, time)) for fact, seq, time in dated])
    evidence = replace(evidence, history=history)

    async def grants(known: Evidence) -> list[list[Place]]:
        return await offload(_work(draft, known), lambda: granted_at(draft, known))

    # A grant among the recent messages comes with all that followed it, so most drafts need no older ones.
    first = _start_of_tail(evidence.messages)
    if first > 1 and not all(
        any(place.session_pk == pk and place.seq >= first for place in places) for places in await grants(evidence)
    ):
        logs, unread_until = await backing.messages_before(pool, pk, first, _OLDER_BYTES)
        history = replace(history, unread_until=unread_until)
        evidence = replace(_adding(evidence, logs.get(pk, [])), history=history)
    if user_id and (times := [place.time for places in await grants(evidence) for place in places]):
        logs, unread_until = await backing.messages_elsewhere(pool, tenant, user_id, pk, min(times), _OLDER_BYTES)
        unread_until = max(filter(None, [unread_until, history.unread_until]), default=None)
        evidence = replace(evidence, history=replace(history, elsewhere=logs, unread_until=unread_until))
    return evidence


async def _hits(memory: Memory, session: Session, wanted: list[str]) -> list[Message]:
    seqs: set[int] = set()
    queries = [Query.of(needle, EPOCH.date()) for needle in wanted[:_MAX_SEARCHES]]
    for ranking in await rankings_for(memory, session, queries):
        seqs.update(place.seq for place, _ in ranking.best(_HITS_PER_NEEDLE, _LEAST_SHARE_OF_BEST_SCORE))
    return message_store.read(await message_store.at(memory.pool, pk=session.pk, seqs=sorted(seqs)))


def _adding(evidence: Evidence, more: list[Message]) -> Evidence:
    messages = {message.seq: message for message in [*more, *evidence.messages]}
    return replace(evidence, messages=[messages[seq] for seq in sorted(messages)])


def _start_of_tail(messages: Sequence[Message]) -> int:
    """The seq from which the messages run to the end with no gap."""
    seqs = {message.seq for message in messages}
    return max((seq for seq in seqs if seq - 1 not in seqs), default=1)


def _work(draft: str, evidence: Evidence) -> int:
    """The cost of a check, in the characters that `offload` goes by."""
    history = evidence.history
    classified, scanned = len(draft) + sum([len(fact.value) for fact, _ in history.facts]), 0
    for message in chain(evidence.messages, *history.elsewhere.values()):
        if message.by_operator:
            classified += len(message.body)
        else:
            scanned += len(message.body)
    return len(evidence.pins) + int(classified * _WORK_PER_CLASSIFIED_CHAR + scanned * _WORK_PER_SCANNED_CHAR)


async def _recent(memory: Memory, session: Session) -> tuple[list[Message], list[Fact]]:
    """Read once for each version, since a streamed reply is checked a sentence at a time."""
    tail = session.tail
    if session.evidence is None or session.evidence[0] != session.version:
        messages = {message.seq: message for message in tail.messages}
        if (first := max(tail.last_seq - _RECENT, 1)) < tail.floor:
            rows = await message_store.backwards(
                memory.pool, pk=session.pk, first=first, last=tail.floor - 1, size=_RECENT_BYTES
            )
            messages |= {message.seq: message for message in message_store.read(rows)}
        facts, _ = await fact_store.ranked(memory.pool, session.pk, dict.fromkeys(Rank.ALL, _FACTS_PER_RANK))
        session.evidence = (session.version, [messages[seq] for seq in sorted(messages)], facts)
    return session.evidence[1], session.evidence[2]
