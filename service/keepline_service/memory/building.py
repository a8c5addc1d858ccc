"""BuildContext: store the append, then run the pure build and fetch whatever it asks for."""

import math
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import dataclass
from dataclasses import replace as copy
from functools import partial

from msgspec.structs import replace

from keepline_service import limits
from keepline_service.context import build as core
from keepline_service.context.cache import BuildCache
from keepline_service.context.documents import measure
from keepline_service.context.output import Built
from keepline_service.errors import BudgetError, InvalidError
from keepline_service.formats import to_json
from keepline_service.memory import appending
from keepline_service.memory.appending import Appended, Batch
from keepline_service.memory.core import Memory
from keepline_service.memory.early_search import EarlySearch
from keepline_service.memory.history import read_history
from keepline_service.memory.pacing import offload
from keepline_service.memory.pending_write import PendingWrite, StaleError
from keepline_service.memory.recalling import Matches, recall_for
from keepline_service.memory.session import Overrides, Session, pinned_chars
from keepline_service.memory.settings import due_tokens
from keepline_service.model import Document, Json, Ref
from keepline_service.recall.cached_index import CachedIndex
from keepline_service.store.database import Db

# Rendering a stored message is light work beside reading one, so it takes this much more to leave the event loop.
_BYTES_PER_CHAR_OF_WORK = 12


@dataclass(slots=True)
class Request:
    batch: Batch | None = None
    request_id: str = ""
    expected_revision: int | None = None
    documents: list[Document] | None = None
    overrides: Overrides = ()
    trial: bool = False
    # What the caller will add to the request, and so needs room for.
    added_blocks: list[Json] | None = None


@dataclass(slots=True)
class Response:
    context: Built
    revision: int
    appended: Appended | None


async def build(memory: Memory, ref: Ref, request: Request) -> Response:
    for document in request.documents or ():
        limits.at_most(len(document.id), limits.DOCUMENT_ID_CHARS, "characters in a document's id")
        if "\0" in document.id:
            raise InvalidError("a document's id must not contain NUL")
        if not math.isfinite(document.score):
            raise InvalidError("a document's score must be a finite number")
    chars = sum([len(document.text) for document in request.documents or ()])
    limits.at_most(chars, limits.DOCUMENT_CHARS, "characters in documents")

    early = EarlySearch(memory, request.overrides)

    async def edit(db: Db, pending: PendingWrite, missed: bool) -> Appended | None:
        await early.stop()
        await _check_pins(pending.session, request.overrides)
        appended = None
        if request.batch:
            appended = await appending.stage(
                db, pending, missed, request.batch, request.request_id, request.expected_revision
            )
        else:
            pending.expect(request.expected_revision)
        # A retry that comes after later writes must not put its documents into a later turn.
        if (documents := request.documents) is not None and (
            not appended or appended.last_seq == pending.tail.last_seq
        ):
            config = pending.session.config(request.overrides)
            pending.set_documents(await offload(chars, lambda: measure(documents, config)))
        if not (missed or request.trial):
            early.start(pending)
        return appended

    async with memory.lock(ref) as locked, early:
        if request.trial:
            pending = PendingWrite(await locked.load(memory.pool))
            await edit(memory.pool, pending, False)
            session = _as_if_written(pending)
            return Response(await _context(memory, session, request), session.revision, None)

        appended = await locked.change(edit)
        session = locked.session
        try:
            context = await _context(memory, session, request, early.task)
        except BudgetError as error:
            stored = " The appended messages were stored; do not send them again." if appended else ""
            raise error.reworded(f"{error}{stored}", stored=appended is not None, revision=session.revision) from None
        memory.recorder.add(session, context)
        return Response(context, session.revision, appended)


def _as_if_written(pending: PendingWrite) -> Session:
    """A copy of the session for a trial, with caches of its own, so that its messages never reach the real ones."""
    return copy(
        pending.session,
        tail=pending.tail,
        pinned=pending.pinned,
        state=pending.state,
        unstored=pending.rows.messages,
        configs={},
        cache=BuildCache(),
        index=CachedIndex(),
        was_searched=False,
    )


async def _check_pins(session: Session, overrides: Overrides) -> None:
    """A call's own prompt and tools are refused as OpenSession refuses them: before anything is stored."""
    if chars := pinned_chars(overrides):
        config = session.configs.get(overrides) or await offload(chars, partial(session.config, overrides))
        config.check_pins()


async def _context(
    memory: Memory, session: Session, request: Request, matches: Awaitable[Matches | None] | None = None
) -> Built:
    await session.read_shared(memory.pool)
    config, tail, state, cache = session.config(request.overrides), session.tail, session.state, session.cache
    if added := request.added_blocks:
        config = await offload(len(to_json(added)), partial(config.leaving_room_for, added))
    if session.user_id:
        tail = session.tail = replace(tail, user_revision=session.shared_revision or 0)
    if unmeasured := sum([len(document.text) for document in tail.documents if document.meter != config.meter.name]):
        tail = replace(tail, documents=await offload(unmeasured, partial(measure, tail.documents, config)))

    supplied = core.Supplied()
    chars = (
        cache.window.unseen_chars(tail.messages) if cache.window else session.message_bytes // _BYTES_PER_CHAR_OF_WORK
    )
    while not isinstance(
        outcome := await offload(chars, partial(core.build, config, tail, state, cache, supplied)), Built
    ):
        if isinstance(outcome, core.NeedHistory):
            history = await read_history(memory, config, tail, outcome, state.ledger.last_seq)
            supplied, chars = replace(supplied, history=history), sum([len(m.body) for m in history.messages])
        else:
            recall = await recall_for(memory, session, config, outcome, matches)
            supplied, chars = replace(supplied, recall=recall, state=outcome.state), 0

    if outcome.state != state and not request.trial:
        pending = PendingWrite(session)
        pending.set_state(outcome.state, supplied.history)
        if session.template.version and supplied.history:
            # A new version of the template may have changed the room, and then forces a new checkpoint.
            pending.rows.columns["due_tokens"] = due_tokens(session.config())
        if session.user_id and (pending.rows.columns.get("quotes") or outcome.state.recalls):
            # Words that were erased since they were read must not be stored again. A recalled line may end with some.
            pending.rows.user_revision = tail.user_revision
        # If someone wrote meanwhile, this context is still right for its revision, and the next build catches up.
        with suppress(StaleError):
            await pending.commit(memory.pool)
    if (template := session.template).version:
        return replace(
            outcome, report=replace(outcome.report, template=template.name, template_version=template.version)
        )
    return outcome
