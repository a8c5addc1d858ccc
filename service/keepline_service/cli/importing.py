"""Stores conversations that were read from a file: all of them or, if the server refuses one, none."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import grpc
import msgspec

from keepline import BudgetError, Client, ConflictError, KeeplineError, NotFoundError
from keepline.v1 import memory_pb2 as pb
from keepline_service import limits
from keepline_service.cli.replay import Replay
from keepline_service.cli.terminal import CommandError, progress
from keepline_service.cli.transcripts import Conversation
from keepline_service.cli.wire import keywords, settings_of
from keepline_service.model import MAX_BUDGET, Json, Settings

_BATCH_MESSAGES = 1000
_BATCH_CHARS = 2 * limits.MIB
_BATCH_UNPINNED = 100
# Messages that were later unpinned need not fit the budget that the session ended with.
_ROOMY = {"max_input_tokens": MAX_BUDGET, "context_window": 0}
_REFUSALS = (grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.FAILED_PRECONDITION)


@dataclass(slots=True)
class Outcome:
    session_id: str
    added: int
    already_stored: int
    warnings: list[str] = field(default_factory=list)


def store(client: Client, conversations: Sequence[Conversation], name: str | None) -> list[Outcome]:
    jobs = [_Job(client, _session_id(name, number, one), one) for number, one in enumerate(conversations, 1)]
    if len({job.session.id for job in jobs}) < len(jobs):
        raise CommandError("two conversations in this file have the same session id; give --session to number them")
    total = sum(len(one.entries) for one in conversations)
    with progress("Comparing", total) as advance:
        for job in jobs:
            job.compare(advance)
    with progress("Importing", total - sum(job.stored for job in jobs)) as advance:
        try:
            for job in jobs:
                job.run(advance)
        except KeeplineError as error:
            if error.code not in _REFUSALS:
                raise CommandError(f"the import stopped; run it again to go on from there. {error}") from None
            refusal = job.place.error(error)
            for done in reversed(jobs):
                done.undo()
            hint = " Try a larger --max-input-tokens." if isinstance(error, BudgetError) else ""
            raise CommandError(f"{refusal}{hint}") from None
    for job in jobs:
        job.give_to_user()
    return [job.outcome for job in jobs]


def _session_id(name: str | None, number: int, conversation: Conversation) -> str:
    if name is not None:
        # The first has no suffix, so that it keeps its name when a file of one conversation grows to two.
        return limits.check_id(name if number == 1 else f"{name}-{number}", "--session")
    if conversation.session_id:
        return conversation.session_id
    raise CommandError("name the session to fill with --session ID")


class _Job:
    """Brings one session up to date with one conversation. The log itself is the record of progress."""

    def __init__(self, client: Client, session_id: str, conversation: Conversation) -> None:
        self.session = client.get_session(session_id)
        # What a refusal is blamed on.
        self.place = conversation.place
        # How many of the file's messages the log holds.
        self.stored = 0
        self.outcome = Outcome(session_id, 0, 0, list(conversation.warnings))
        self._client, self._conversation = client, conversation
        self._before: pb.Session | None = None
        self._revision = 0
        self._started = False
        export = conversation.export
        # The messages that arrive as pins, and that the exported session had since unpinned.
        flagged = {seq for seq, entry in enumerate(conversation.entries, 1) if entry.pin}
        self._unpinned = flagged - export.pinned_seqs if export else set()

    def compare(self, advance: Callable[[int], None]) -> None:
        user_id = limits.check_id(self._conversation.user_id, "--user-id", required=False)
        with suppress(NotFoundError):
            self._before = self.session.info()
        if self._before is None:
            return
        self._revision = self._before.revision
        if user_id and self._before.user_id not in ("", user_id):
            raise CommandError(f"session {self.session.id} belongs to another user; import under another --session")
        for entry, stored in zip(self._conversation.entries, self.session.messages(), strict=False):
            if entry.body != stored.json and not _same(msgspec.json.decode(entry.body), stored.to_dict()):
                raise entry.place.error(
                    f"session {self.session.id} has a different message {stored.seq}, so this file does not "
                    "continue it. Nothing was stored; import under another --session."
                )
            self.stored += 1
            advance(1)
        self.outcome.already_stored = self.stored

    def run(self, advance: Callable[[int], None]) -> None:
        conversation, before = self._conversation, self._before
        if before and before.last_seq > len(conversation.entries):
            self.outcome.warnings.append("the session has gone on past this file, and was left as it is")
            return
        settings = self._settings()
        self._open(
            settings | (_ROOMY if self._unpinned else {}),
            user_id=None if before else conversation.user_id,
            unpin=[seq for seq in self._unpinned if seq <= self.stored],
        )
        if conversation.export:
            replay = Replay(self.session, conversation.export.facts)
            for seq, step in replay.steps(len(conversation.entries)):
                self._append(seq, advance)
                step()
                self._catch_up()
            self._append(len(conversation.entries), advance)
            self.outcome.warnings += replay.finish()
            self._catch_up()
        else:
            self._append(len(conversation.entries), advance)
        if self._unpinned:
            self._open(settings)

    def give_to_user(self) -> None:
        """An existing session gets its user last, because that cannot be undone."""
        if self._started and self._before and self._conversation.user_id:
            self._client.session(self.session.id, user_id=self._conversation.user_id)

    def undo(self) -> None:
        if not self._started:
            return
        # The revision makes sure that what someone else wrote meanwhile is not erased along with it.
        if self._before is None:
            self.session.delete(expected_revision=self._revision)
            return
        self.session.rewind(self._before.last_seq, expected_revision=self._revision)
        own = keywords(self._before.own_settings) if self._before.template else settings_of(self._before)
        self._client.session(self.session.id, **_exactly(self._before.template, own))

    def _settings(self) -> Json:
        """An export follows its template if this tenant has it, and otherwise keeps the settings that were in force."""
        settings, export = self._conversation.settings, self._conversation.export
        if export is None:
            return settings
        if export.template:
            try:
                return _exactly(self._client.get_template(export.template).name, export.own_settings)
            except NotFoundError:
                self.outcome.warnings.append(
                    f"there is no template {export.template}; its settings became the session's own"
                )
        return _exactly("", settings)

    def _open(self, settings: Json, **more: Any) -> None:
        self.place = self._conversation.place
        self._client.session(self.session.id, expected_revision=self._revision, **settings, **more)
        self._started = True
        self._catch_up()

    def _catch_up(self) -> None:
        """Learns the revision after a write that does not return it."""
        info = self.session.info()
        if info.last_seq != self.stored:
            raise ConflictError(f"Someone else wrote to session {info.id}.", grpc.StatusCode.ABORTED)
        self._revision = info.revision

    def _append(self, last_seq: int, advance: Callable[[int], None]) -> None:
        while self.stored < last_seq:
            seqs = list(self._next_batch(last_seq))
            entries = self._conversation.entries[self.stored : seqs[-1]]
            try:
                bodies = [msgspec.Raw(entry.body) for entry in entries]
                appended = self.session.append(bodies, expected_revision=self._revision)
            except KeeplineError as error:
                pins = [entry for entry in entries if entry.pin and isinstance(error, BudgetError)]
                self.place = (pins[-1] if pins else entries[int(error.details.get("position", 1)) - 1]).place
                raise
            self.stored, self._revision = appended.last_seq, appended.revision
            if appended.skipped:
                raise KeeplineError('Two messages have the same "id".')
            self.outcome.added += len(entries)
            if unpinned := self._unpinned.intersection(seqs):
                self._open({}, unpin=sorted(unpinned))
            advance(len(entries))

    def _next_batch(self, last_seq: int) -> Iterator[int]:
        chars = unpinned = 0
        for seq in range(self.stored + 1, min(last_seq, self.stored + _BATCH_MESSAGES) + 1):
            entry = self._conversation.entries[seq - 1]
            # Equal text is pinned once, so an unpinned message has to lose its pin before another can take it.
            stays = entry.pin and seq not in self._unpinned
            is_full = (chars and chars + len(entry.body) > _BATCH_CHARS) or unpinned >= _BATCH_UNPINNED
            if is_full or (stays and unpinned):
                return
            chars += len(entry.body)
            if seq in self._unpinned:
                unpinned += 1
            yield seq


def _same(given: Json, stored: Json) -> bool:
    """An export adds its time to a message that was sent without one."""
    if not (given.get("created_at") and stored.get("created_at")):
        given["created_at"] = stored["created_at"] = None
    return given == stored


def _exactly(template: str, own: Json) -> Json:
    """Keywords for `Client.session` that keep nothing of the settings that a session had."""
    return own | {"template": template, "inherit": Settings.__struct_fields__}
