"""CheckReply: gathers the evidence that a draft needs, and records what is flagged."""

from msgspec.structs import replace

from keepline_service import limits, metrics
from keepline_service.context.plan import pinned_texts
from keepline_service.facts.reply import Evidence, check, needles
from keepline_service.formats import to_json
from keepline_service.memory.core import Memory, offload
from keepline_service.memory.indexing import entries_for
from keepline_service.memory.session import Session
from keepline_service.model import EPOCH, Action, Fact, Finding, Message, Rank, Ref
from keepline_service.recall.query import Query
from keepline_service.recall.ranking import best, rank
from keepline_service.store import audit
from keepline_service.store import facts as fact_store
from keepline_service.store import messages as message_store
from keepline_service.store.database import storable

_RECENT, _RECENT_BYTES = 80, 8 * limits.MIB
_FACTS_PER_RANK = 500
_HITS_PER_NEEDLE = 8
_MAX_SEARCHES = 40


async def check_reply(memory: Memory, ref: Ref, draft: str) -> tuple[Action, list[Finding]]:
    limits.at_most(len(draft), limits.DRAFT_CHARS, "characters in a draft")
    async with memory.hold(ref) as held:
        session = await held.current()
        wanted = await offload(len(draft) * 10, lambda: needles(draft))
        findings = await _findings(memory, session, draft, wanted) if wanted or session.settings.guards else []
    action: Action = "block" if any(f.action == "block" for f in findings) else "review" if findings else "allow"
    metrics.verdicts.labels(action).inc()
    if findings:
        readable = to_json([replace(finding, text=storable(finding.text)) for finding in findings])
        await audit.add_verdict(memory.pool, pk=session.pk, action=action, draft=storable(draft), findings=readable)
    return action, findings


async def _findings(memory: Memory, session: Session, draft: str, wanted: list[str]) -> list[Finding]:
    await session.read_shared(memory.pool)
    view, settings = session.view, session.settings
    recent, facts = await _recent(memory, session)
    pins = "\n\n".join(pinned_texts(settings, session.pins))

    async def against(messages: list[Message]) -> list[Finding]:
        evidence = Evidence(
            pins, messages, view.last_turn, facts + view.shared, view.documents, to_json(settings.state)
        )
        chars = sum([len(message.body) for message in messages]) // 4 + len(draft) * 10
        return await offload(chars, lambda: check(draft, settings.guards, evidence))

    findings = await against(recent)
    # Older messages can only clear a finding, so most drafts never need the search.
    if len(recent) < view.last_seq and any(finding.kind != "guard" for finding in findings):
        seqs = set()
        for needle in wanted[:_MAX_SEARCHES]:
            query = Query.of(needle, EPOCH.date())
            ranking = rank(query, await entries_for(memory, session, query), view.last_seq)
            seqs.update(best(ranking.direct, _HITS_PER_NEEDLE, 0.3))
        # A result says little without the call before it.
        older = {seq - back for seq in seqs for back in (0, 1)} - {message.seq for message in recent}
        if older:
            found = message_store.read(await message_store.at(memory.pool, pk=session.pk, seqs=sorted(older)))
            findings = await against(sorted(found + recent, key=lambda message: message.seq))
    return findings


async def _recent(memory: Memory, session: Session) -> tuple[list[Message], list[Fact]]:
    """Read once for each version, since a streamed reply is checked a sentence at a time."""
    view = session.view
    if session.evidence is None or session.evidence[0] != session.version:
        messages = {message.seq: message for message in view.messages}
        if (first := max(view.last_seq - _RECENT, 1)) < view.floor:
            rows = await message_store.backwards(
                memory.pool, pk=session.pk, first=first, last=view.floor - 1, size=_RECENT_BYTES
            )
            messages |= {message.seq: message for message in message_store.read(rows)}
        facts, _, _ = await fact_store.ranked(memory.pool, session.pk, dict.fromkeys(Rank.ALL, _FACTS_PER_RANK))
        session.evidence = (session.version, [messages[seq] for seq in sorted(messages)], facts)
    return session.evidence[1], session.evidence[2]
