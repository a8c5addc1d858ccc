"""Turns pending messages into facts and summaries, under a lease."""

import asyncio
import random
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, groupby

from msgspec.structs import asdict

from keepline_service import metrics
from keepline_service.errors import NotFoundError, UnavailableError
from keepline_service.facts import secrets
from keepline_service.facts.key_sentences import candidates, summary_from
from keepline_service.facts.merge import Merge
from keepline_service.facts.readings import Reading, merge_reading
from keepline_service.formats import to_json
from keepline_service.limits import MIB
from keepline_service.llm.failures import BadReplyError, ModelError, OutageError
from keepline_service.llm.usage import Usage
from keepline_service.memory import embedding, extraction, indexing
from keepline_service.memory.core import Memory
from keepline_service.memory.pacing import paced
from keepline_service.memory.pending_write import PendingWrite
from keepline_service.model import Message, Ref, Summary
from keepline_service.store import extractor_calls, jobs
from keepline_service.store import facts as fact_store
from keepline_service.store import messages as message_store
from keepline_service.store.database import TRANSIENT, Db, Row

_BATCH_MESSAGES, _BATCH_BYTES = 1000, 2 * MIB
# A summary covers so many turns, or part of them when they are long.
_TURNS_PER_SUMMARY, _MESSAGES_PER_SUMMARY = 10, 40
# The summary of a message that was sent in slices is made of the first so many.
_SUMMARISED_SLICES = 2
# After so many bad replies to a single message, it is left to the rules.
_STRIKES = 3
# The seconds before the next try double with each failure, up to a most, and then vary by a factor in this range.
_MAX_BACKOFF, _JITTER = 300, (0.75, 1.25)
_RENEWALS_PER_LEASE = 3
# How often Consolidate looks whether another's job has ended.
_POLL_SECONDS = 0.05
_CONSOLIDATE_SECONDS = 590


@dataclass(slots=True)
class _Outcome:
    messages: list[Message]
    summaries: list[Summary]
    readings: list[Reading] = field(default_factory=list)


class Job:
    """The work on one session while its lease holds."""

    def __init__(self, memory: Memory, claim: Row) -> None:
        self._memory, self._claim = memory, claim
        self._lease = {"pk": claim["pk"], "epoch": claim["lease_epoch"]}
        self._done: int = claim["consolidated_seq"]
        self._failures: int = claim["failures"]
        self._strikes: int = claim["strikes"]
        # After a bad reply, the most messages to send at once; 0 for no limit.
        self._batch_limit: int = claim["batch_limit"]

    async def run(self, batches: int) -> None:
        """Stops early if the lease is lost. A failure is noted on the session, and raised."""
        pool = self._memory.pool
        heartbeat = asyncio.create_task(self._keep_lease())
        try:
            await indexing.index(self._memory, self._claim["pk"])
            for _ in range(batches):
                if self._done >= self._claim["last_seq"] or not await self._batch():
                    break
        except Exception as error:
            await self._fail(error)
            raise
        finally:
            heartbeat.cancel()
            with suppress(*TRANSIENT):
                await asyncio.shield(jobs.release(pool, **self._lease))

    async def _keep_lease(self) -> None:
        while True:
            await asyncio.sleep(jobs.LEASE_SECONDS / _RENEWALS_PER_LEASE)
            with suppress(*TRANSIENT):
                await jobs.renew(self._memory.pool, **self._lease)

    async def _batch(self) -> bool:
        memory = self._memory
        count = self._batch_limit or (_BATCH_MESSAGES if memory.extractor is None else extraction.MAX_MESSAGES)
        span = {"first": self._done + 1, "last": min(self._done + count, self._claim["last_seq"])}
        rows = await message_store.forwards(memory.pool, pk=self._claim["pk"], size=_BATCH_BYTES, **span)
        if not rows:
            return False
        # An earlier message may ask for a secret that one of these gives.
        seqs = list(secrets.seqs_before(span["first"]))
        earlier = await message_store.at(memory.pool, pk=self._claim["pk"], seqs=seqs) if seqs else []
        log = await indexing.read_log([*earlier, *rows])
        log = await paced(
            partial(_masked, log, only_prose=memory.extractor is None), range(len(log)), lambda at: len(log[at].body)
        )
        before = log[len(earlier) - 1] if earlier else None
        messages = log[len(earlier) :]
        if memory.extractor is None:
            outcome = _Outcome(messages, await _key_sentences(messages))
        else:
            usage = Usage()
            try:
                outcome = await self._ask_model(messages, before, usage)
            finally:
                await extractor_calls.add(
                    memory.pool, self._claim["pk"], memory.config.extractor_model, **asdict(usage)
                )
        if not await self._store(outcome):
            return False
        self._done, self._failures, self._strikes = outcome.messages[-1].seq, 0, 0
        return True

    async def _ask_model(self, messages: list[Message], before: Message | None, usage: Usage) -> _Outcome:
        memory, claim = self._memory, self._claim
        assert memory.extractor
        messages = extraction.first_batch(messages, memory.config.extractor_batch_tokens)
        try:
            readings = await extraction.extract(memory, claim, messages, before, usage)
        except ModelError as error:
            bad_reply = isinstance(error, BadReplyError)
            if bad_reply or (isinstance(error, OutageError) and error.slow):
                self._batch_limit = max(len(messages) // 2, 1)
            if bad_reply and len(messages) == 1:
                self._strikes += 1
            if not bad_reply or self._strikes < _STRIKES:
                raise
            await memory.extractor.probe(usage)
            metrics.rules_only.inc()
            self._batch_limit = 0
            return _Outcome(messages, [_summary(messages, await _summarise(messages), "rules only")])
        self._batch_limit = 0 if self._batch_limit * 2 >= extraction.MAX_MESSAGES else self._batch_limit * 2
        text = " ".join(filter(None, [reading.summary for reading in readings[:_SUMMARISED_SLICES]]))
        summaries = [_summary(messages, text, memory.extractor.name)] if text else await _key_sentences(messages)
        return _Outcome(messages, summaries, [reading for reading in readings if reading.proven])

    async def _store(self, outcome: _Outcome) -> bool:
        memory, pk, last = self._memory, self._claim["pk"], outcome.messages[-1]
        tokens = sum([message.tokens for message in outcome.messages])

        async def advance(db: Db) -> bool:
            if not await jobs.hold(db, **self._lease):
                return False
            if outcome.summaries:
                rows = [asdict(summary) | {"session_pk": pk} for summary in outcome.summaries]
                await fact_store.add_summaries(db, summaries=to_json(rows))
            await jobs.advance(
                db, seq=last.seq, turn=last.turn, tokens=tokens, next_limit=self._batch_limit, **self._lease
            )
            return True

        if not outcome.readings:
            async with memory.pool.transaction() as db:
                return await advance(db)
        with suppress(NotFoundError):
            async with (
                memory.lock(Ref(self._claim["tenant"], self._claim["id"])) as locked,
                locked.transaction() as db,
            ):
                if await advance(db):
                    await self._merge(db, PendingWrite(locked.session), outcome)
                    return True
        return False

    async def _merge(self, db: Db, pending: PendingWrite, outcome: _Outcome) -> None:
        """Facts are read again under the lock, since an operator may have changed them during the call."""
        pk, extractor = self._claim["pk"], self._memory.extractor
        assert extractor
        types = pending.session.fact_types
        slots = {fact.slot for reading in outcome.readings for _, fact in reading.facts(pk, extractor.name, types)}
        targets = await fact_store.reread(db, [old for reading in outcome.readings for old in reading.targets])
        rows = await fact_store.from_messages(db, pk=pk, first=outcome.messages[0].seq, last=outcome.messages[-1].seq)
        rows += await fact_store.in_slots(db, pk=pk, slots=list(slots))
        stored = [*fact_store.read(rows), *targets]
        if user_id := self._claim["user_id"]:
            shared = await fact_store.shared(db, self._claim["tenant"], user_id, pk, to_revise=True)
            stored += await fact_store.reread(db, [fact for fact in shared if fact.slot in slots])
        merge = Merge(pending.tail.last_fact, stored, types)
        for reading in outcome.readings:
            merge_reading(merge, reading, stored, pk, extractor.name)
        pending.merge(merge)
        await pending.commit(db)

    async def _fail(self, error: Exception) -> None:
        cause = "other"
        if isinstance(error, ModelError):
            cause = "bad_reply" if isinstance(error, BadReplyError) else "outage"
        metrics.worker_failures.labels(cause).inc()
        wait = error.retry_after if isinstance(error, OutageError) else 0
        backoff = min(2**self._failures, _MAX_BACKOFF) * random.uniform(*_JITTER)
        # A smaller batch is a different request, so it need not wait.
        if cause == "bad_reply" and not self._strikes:
            backoff = 0
        await jobs.fail(
            self._memory.pool,
            retry_after=wait,
            backoff=max(wait, backoff),
            next_strikes=self._strikes,
            next_limit=self._batch_limit,
            error=f"extractor: {error}" if isinstance(error, ModelError) else type(error).__name__,
            **self._lease,
        )


async def consolidate(memory: Memory, ref: Ref) -> int:
    """Does now what the worker would do later, up to the messages that are there at the start."""
    try:
        async with asyncio.timeout(_CONSOLIDATE_SECONDS) as deadline:
            return await _consolidate(memory, ref)
    except TimeoutError:
        if not deadline.expired():
            raise
        message = f"The backlog takes more than {_CONSOLIDATE_SECONDS} s. What was done is kept; call again to go on."
        raise UnavailableError(message, reason="EXTRACTOR_FAILED") from None


async def _consolidate(memory: Memory, ref: Ref) -> int:
    row = await memory.find(ref)
    pk, goal, bad_replies = row["pk"], row["last_seq"], 0
    done: int = row["consolidated_seq"]
    try:
        while done < min(goal, row["last_seq"]) and row["pk"] == pk:
            if claim := await jobs.claim_one.one(memory.pool, pk=pk):
                try:
                    await Job(memory, claim).run(batches=goal)
                except BadReplyError:
                    bad_replies += 1
                    # Enough to halve a batch down to one message, and for that one to use up its strikes.
                    if bad_replies > extraction.MAX_MESSAGES.bit_length() + _STRIKES:
                        raise
            elif (wait := row["leased_for"]) > jobs.LEASE_SECONDS:
                raise OutageError(f"its server asked to wait, and {wait:.0f} s of that are left")
            else:
                await asyncio.sleep(_POLL_SECONDS)
            row = await memory.find(ref)
            if row["consolidated_seq"] != done:
                bad_replies = 0
            done = row["consolidated_seq"]
        if memory.embedder:
            await embedding.embed(memory, memory.embedder, pk, batches=goal)
    except ModelError as error:
        raise UnavailableError(
            f"The model failed: {error}. Messages up to {done} are consolidated, and the worker will try again.",
            reason="EXTRACTOR_FAILED",
        ) from None
    return done


def _masked(log: Sequence[Message], position: int, *, only_prose: bool) -> Message:
    """With `only_prose`, tool results are left as they are: a summary of key sentences takes nothing from them."""
    if only_prose and not log[position].parts:
        return log[position]
    return secrets.masked(log[position], secrets.just_before(log, position))


async def _key_sentences(messages: Sequence[Message]) -> list[Summary]:
    first = messages[0].turn
    by_turns = [list(some) for _, some in groupby(messages, lambda m: (m.turn - first) // _TURNS_PER_SUMMARY)]
    ranges = [
        some[at : at + _MESSAGES_PER_SUMMARY] for some in by_turns for at in range(0, len(some), _MESSAGES_PER_SUMMARY)
    ]
    return [_summary(some, text, "rules") for some in ranges if (text := await _summarise(some))]


async def _summarise(messages: Sequence[Message]) -> str:
    found = await paced(partial(candidates, messages), range(len(messages)), lambda at: len(messages[at].prose))
    return summary_from(chain.from_iterable(found))


def _summary(messages: Sequence[Message], text: str, extractor: str) -> Summary:
    first, last = messages[0], messages[-1]
    return Summary(first.seq, last.seq, first.turn, last.turn, first.created_at.date(), text, extractor)
