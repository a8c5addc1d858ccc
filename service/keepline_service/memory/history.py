"""The wider read behind a new checkpoint. Its size follows from the budget, never from the length of the session."""

from functools import partial

from keepline_service.context import policy
from keepline_service.context.build import NeedHistory
from keepline_service.context.config import BuildConfig
from keepline_service.context.state import History, LogTail
from keepline_service.limits import MIB
from keepline_service.memory.core import Memory
from keepline_service.memory.pacing import offload
from keepline_service.model import Message, Rank
from keepline_service.store import facts as fact_store
from keepline_service.store import messages as message_store
from keepline_service.store.database import Row

_MAX_BYTES = 64 * MIB
# What a message is taken to cost, at the least, when choosing how many rows to ask for.
_LEAST_MESSAGE_TOKENS, _LEAST_PAGE = 30, 16
# What a call or a result takes once it is a line of the ledger.
_LEDGER_TOKENS = 15
# One message counts for at most one in so many parts of the room, since a longer one would be shortened.
_MESSAGES_IN_ANY_ROOM = 8
# A count by another model's meter may be this many times too high.
_OTHER_METER = 3
# For each fact that is read, so many tokens of room: of the ranks that may fill a context, and of the others.
_ROOM_PER_CORE_FACT, _ROOM_PER_LESSER_FACT = 14, 60
_LEAST_FACTS = 20


async def read_history(
    memory: Memory, config: BuildConfig, tail: LogTail, need: NeedHistory, ledger_seq: int
) -> History:
    """`ledger_seq` is the last call that the ledger has. Later ones are read further back, so that it gets them all."""
    pool, pk = memory.pool, tail.session_pk
    floor, messages = tail.floor, {message.seq: message for message in tail.messages}

    def weight(message: Message) -> int:
        """About how much room it would take in a checkpoint."""
        most = config.room // _MESSAGES_IN_ANY_ROOM
        tokens = message.tokens if message.meter == config.meter.name else message.tokens // _OTHER_METER
        if message.calls or message.results:
            return min(tokens, _LEDGER_TOKENS if message.seq > ledger_seq else most)
        return 0 if message.pin else min(tokens, most)

    async def take(rows: list[Row]) -> list[Message]:
        found = await offload(message_store.size_of(rows), partial(message_store.read, rows))
        messages.update((message.seq, message) for message in found)
        return found

    wanted = config.room - sum(map(weight, messages.values())) if need.older_messages else 0
    page, size = max(config.room // _LEAST_MESSAGE_TOKENS, _LEAST_PAGE), _MAX_BYTES
    while floor > 1 and wanted > 0 and size > 0:
        older = await take(
            await message_store.backwards(pool, pk=pk, first=max(floor - page, 1), last=floor - 1, size=size)
        )
        if not older:
            break
        floor = older[0].seq
        wanted -= sum(map(weight, older))
        size -= sum([len(message.body) for message in older])
    from_user = sum([message.role == "user" for message in messages.values()])
    too_few_from_user = need.older_messages and from_user <= policy.RECENT_USER_MESSAGES
    if floor > 1 and (tail.user_seq not in messages or too_few_from_user):
        await take(
            await message_store.latest_from_user(pool, pk=pk, last=tail.user_seq, count=policy.RECENT_USER_MESSAGES + 1)
        )
    if seqs := [seq for seq in need.seqs if seq not in messages]:
        await take(await message_store.at(pool, pk=pk, seqs=seqs))

    in_order = [messages[seq] for seq in sorted(messages)]
    if not config.remembers or not (tail.last_fact or tail.consolidated_seq):
        return History(floor, in_order, awaits_model=memory.extractor is not None)
    core = max(config.room // _ROOM_PER_CORE_FACT, _LEAST_FACTS)
    lesser = max(config.room // _ROOM_PER_LESSER_FACT, _LEAST_FACTS)
    ranks = dict.fromkeys(Rank.ALL, lesser) | dict.fromkeys((*Rank.STATED, Rank.LISTED, Rank.INSTRUCTION), core)
    facts, partial_ranks = await fact_store.ranked(pool, pk, ranks | {Rank.STATUS: 2 * lesser})
    summaries = await fact_store.newest_summaries(pool, pk, lesser // 2) if tail.consolidated_seq else []
    return History(floor, in_order, facts, partial_ranks, summaries, memory.extractor is not None)
