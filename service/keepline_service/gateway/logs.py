"""The fingerprints of each session's log. They are cached, so that a warm call reads no messages."""

from dataclasses import dataclass
from functools import partial

import msgspec
from cachetools import LRUCache

from keepline_service.gateway.fingerprints import Fingerprint, fingerprint_of
from keepline_service.limits import MIB, PAGE_BYTES
from keepline_service.memory.core import Memory
from keepline_service.memory.pacing import offload
from keepline_service.memory.stand_in import is_stand_in
from keepline_service.model import Message, Ref, Settings
from keepline_service.store import messages as message_store
from keepline_service.store.database import Row

_BYTES_PER_FINGERPRINT = 200
# Of KEEPLINE_CACHE_MB, and in addition to it.
_CACHE_SHARE = 0.25
_PAGE_MESSAGES = 2000
_BUDGET_SETTINGS = frozenset({"max_input_tokens", "context_window"})

_read_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


@dataclass(frozen=True, slots=True)
class Log:
    """A session at one revision. Staff's and system messages are left out, since the caller never had them."""

    ref: Ref
    pk: int
    revision: int
    last_seq: int
    user_id: str
    template: str
    settings: Settings
    # Somebody gave it a budget, as opposed to leaving the default.
    has_budget: bool
    fingerprints: list[Fingerprint]
    seqs: list[int]

    def seq_after(self, kept: int) -> int:
        """Where the log ends if it keeps only so many fingerprints."""
        return self.seqs[kept] - 1 if kept < len(self.seqs) else self.last_seq


class Logs:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        # By pk and rewinds, under which a log only grows: its last seq, its fingerprints and their seqs.
        self._cache: LRUCache[tuple[int, int], tuple[int, list[Fingerprint], list[int]]] = LRUCache(
            memory.config.cache_mb * MIB * _CACHE_SHARE, lambda known: _BYTES_PER_FINGERPRINT * (len(known[1]) + 1)
        )

    async def read(self, ref: Ref) -> Log:
        async with self._memory.lock(ref) as locked:
            session = await locked.current()
            tail, key = session.tail, (session.pk, session.rewinds)
            seq, fingerprints, seqs = self._cache.get(key) or (0, [], [])
            while seq < tail.last_seq:
                if seq + 1 >= tail.floor:
                    messages = [message for message in tail.messages if message.seq > seq]
                else:
                    last = min(seq + _PAGE_MESSAGES, tail.last_seq)
                    page = {"pk": session.pk, "first": seq + 1, "last": last, "size": PAGE_BYTES}
                    messages = await _parsed(await message_store.forwards(self._memory.pool, **page))
                if not messages:
                    break  # Another replica has just rewound it, so a write at this revision will be refused.
                found = await offload(sum([len(one.body) for one in messages]), partial(_fingerprints_by_seq, messages))
                seq, fingerprints, seqs = messages[-1].seq, fingerprints + list(found.values()), seqs + list(found)
            if _BYTES_PER_FINGERPRINT * (len(fingerprints) + 1) <= self._cache.maxsize:
                self._cache[key] = (seq, fingerprints, seqs)
            return Log(
                ref=ref,
                pk=session.pk,
                revision=session.revision,
                last_seq=tail.last_seq,
                user_id=session.user_id,
                template=session.template.name,
                settings=session.settings,
                has_budget=not _BUDGET_SETTINGS.isdisjoint(_read_fields(session.settings_json)),
                fingerprints=fingerprints,
                seqs=seqs,
            )


async def _parsed(rows: list[Row]) -> list[Message]:
    return await offload(message_store.size_of(rows), partial(message_store.read, rows))


def _fingerprints_by_seq(messages: list[Message]) -> dict[int, Fingerprint]:
    said = (message for message in messages if message.source != "operator")
    return {
        message.seq: fingerprint
        for message in said
        if (fingerprint := Fingerprint(message.role, b"") if is_stand_in(message.body) else fingerprint_of(message))
    }
