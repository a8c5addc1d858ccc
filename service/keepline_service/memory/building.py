"""BuildContext: store the append, follow the stored step or take a new one, recall, assemble."""

import math
from contextlib import suppress
from dataclasses import dataclass
from dataclasses import replace as copy
from functools import partial

from msgspec.structs import replace

from keepline_service import limits
from keepline_service.context.assemble import Context, assemble
from keepline_service.context.documents import measure
from keepline_service.context.layout import follow, start_afresh
from keepline_service.context.state import Step
from keepline_service.errors import BudgetError, InvalidError
from keepline_service.memory import appending
from keepline_service.memory.appending import Appended, Batch
from keepline_service.memory.archive import read_archive
from keepline_service.memory.core import Memory, offload
from keepline_service.memory.draft import Draft, StaleError
from keepline_service.memory.recalling import recall_for
from keepline_service.memory.session import Overrides, Session
from keepline_service.model import Document, Ref
from keepline_service.store.database import Db


@dataclass(slots=True)
class Request:
    batch: Batch | None = None
    request_id: str = ""
    expected_revision: int | None = None
    documents: list[Document] | None = None
    overrides: Overrides = ()
    trial: bool = False


@dataclass(slots=True)
class Built:
    context: Context
    revision: int
    appended: Appended | None


async def build(memory: Memory, ref: Ref, request: Request) -> Built:
    for document in request.documents or ():
        limits.at_most(len(document.id), limits.DOCUMENT_ID_CHARS, "characters in a document's id")
        if "\0" in document.id:
            raise InvalidError("a document's id must not contain NUL")
        if not math.isfinite(document.score):
            raise InvalidError("a document's score must be a finite number")
    chars = sum([len(document.text) for document in request.documents or ()])
    limits.at_most(chars, limits.DOCUMENT_CHARS, "characters in documents")

    async def edit(db: Db, draft: Draft, missed: bool) -> Appended | None:
        appended = None
        if request.batch:
            appended = await appending.stage(
                db, draft, missed, request.batch, request.request_id, request.expected_revision
            )
        else:
            draft.expect(request.expected_revision)
        # A retry that comes after later writes must not put its documents into a later turn.
        if (documents := request.documents) is not None and (not appended or appended.last_seq == draft.view.last_seq):
            plan = draft.session.plan(request.overrides)
            draft.set_documents(await offload(chars, lambda: measure(documents, plan)))
        return appended

    async with memory.hold(ref) as held:
        if request.trial:
            session = await held.load(memory.pool)
            draft = Draft(session)
            appended = await edit(memory.pool, draft, False)
            session = copy(session, view=draft.view, pinned=draft.pinned, plans={}, window=None, unindexed=None)
            return Built(await _context(memory, session, request), session.revision, None)

        appended = await held.change(edit)
        session = held.session
        try:
            context = await _context(memory, session, request)
        except BudgetError as error:
            stored = " The appended messages were stored; do not send them again." if appended else ""
            raise error.reworded(f"{error}{stored}", stored=appended is not None, revision=session.revision) from None
        memory.recorder.add(session.pk, session.rewinds, session.view.last_turn, context.report)
        return Built(context, session.revision, appended)


async def _context(memory: Memory, session: Session, request: Request) -> Context:
    await session.read_shared(memory.pool)
    plan, view = session.plan(request.overrides), session.view
    if unmeasured := sum([len(document.text) for document in view.documents if document.meter != plan.meter.name]):
        view.documents = await offload(unmeasured, partial(measure, view.documents, plan))
    carry = view.carry
    stored = step = next((step for step in carry.steps if step.fingerprint == plan.fingerprint), None)
    if step and step.is_outdated_by(view.shared):
        step = None

    layout = archive = None
    if step:
        window = session.window if session.window and session.window.plan is plan else None
        unshaped = window.unseen_chars(view.messages) if window else session.message_bytes // 12
        layout = await offload(unshaped, partial(follow, plan, step, view, window))
    if layout is None or layout.stale:
        # A window that is merely full only moves forward, so it has all the messages that it needs.
        forward = layout is not None and not layout.window.orphans and not plan.raw_turns
        archive = await read_archive(memory, session, plan, forward=forward)
        text = sum([len(message.body) for message in archive.messages])
        layout = await offload(text, partial(start_afresh, plan, view, archive))
        step = layout.window.step
        own = session.plan().fingerprint
        others = [other for other in carry.steps if other is not stored]
        # The steps of overrides that are no longer used would hold the floor down.
        recent = [other for other in others if other.fingerprint != own and other.at_seq >= step.start][-1:]
        carry = replace(carry, steps=(*(other for other in others if other.fingerprint == own), *recent, step))
    session.window = layout.window

    recall, note = await recall_for(memory, session, layout)
    if recall:
        layout.add_recall(recall)
    if recall is not carry.recall and (recall or archive):
        carry = replace(carry, recall=recall)
    context = assemble(layout, carry, stepped=bool(archive) and _moved(stored, layout.window.step), recall_note=note)

    if context.carry is not view.carry and not request.trial:
        draft = Draft(session)
        draft.set_carry(context.carry, archive)
        # If someone wrote meanwhile, this context is still right for its revision, and the next one steps.
        with suppress(StaleError):
            await draft.commit(memory.pool)
    return context


def _moved(old: Step | None, new: Step) -> bool:
    if old is None:
        return new.start > 1 or bool(new.caps)
    return (old.start, old.keep, old.caps, old.lines) != (new.start, new.keep, new.caps, new.lines)
