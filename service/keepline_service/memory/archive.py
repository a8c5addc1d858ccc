"""The wider read behind a step. Its size follows from the budget, never from the length of the session."""

from functools import partial

from keepline_service.context.plan import Plan
from keepline_service.context.state import Archive
from keepline_service.limits import MIB
from keepline_service.memory.core import Memory, offload
from keepline_service.memory.session import Session
from keepline_service.model import Message, Rank
from keepline_service.store import facts as fact_store
from keepline_service.store import messages as message_store

_MAX_BYTES = 64 * MIB
# What a tool result takes once it has shrunk.
_SHRUNK = 40
# User messages in a row that are fetched along with the latest one.
_USER_RUN = 8


async def read_archive(memory: Memory, session: Session, plan: Plan, *, forward: bool) -> Archive:
    view, pool = session.view, memory.pool
    floor, messages = view.floor, {message.seq: message for message in view.messages}

    def weight(message: Message) -> int:
        tokens = message.tokens if message.meter == plan.meter.name else message.tokens // 3
        return 0 if message.pin else min(tokens, _SHRUNK) if message.results else tokens

    wanted = 0 if forward else plan.room - sum(map(weight, messages.values()))
    page, size = max(plan.room // 30, 16), _MAX_BYTES
    while floor > 1 and wanted > 0 and size > 0:
        rows = await message_store.backwards(pool, pk=session.pk, first=max(floor - page, 1), last=floor - 1, size=size)
        chars = sum([len(row["body"]) for row in rows])
        older = await offload(chars, partial(message_store.read, rows))
        if not older:
            break
        messages |= {message.seq: message for message in older}
        floor, wanted, size = older[0].seq, wanted - sum(map(weight, older)), size - chars
    if view.user_seq and view.user_seq not in messages:
        seqs = list(range(view.user_seq - _USER_RUN, view.user_seq + 1))
        request = message_store.read(await message_store.at(pool, pk=session.pk, seqs=seqs))
        messages |= {message.seq: message for message in request if message.turn == view.last_turn}

    archive = Archive(floor, [messages[seq] for seq in sorted(messages)], [], set(), [], memory.extractor is not None)
    if plan.remembers and (view.last_fact or view.consolidated_seq):
        most, some = max(plan.room // 14, 20), max(plan.room // 80, 15)
        ranks = dict.fromkeys(Rank.ALL, some) | dict.fromkeys((*Rank.STATED, Rank.LISTED, Rank.INSTRUCTION), most)
        ranks[Rank.STATUS] *= 2
        archive.facts, archive.partial_ranks, archive.summaries = await fact_store.ranked(
            pool, session.pk, ranks, some // 2
        )
    return archive
