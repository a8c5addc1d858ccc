"""The messages that a checkpoint keeps, and all since. It grows a message at a time, so a turn renders only its own."""

from collections.abc import Sequence
from itertools import takewhile

from keepline_service.context.blocks import Line, Tally, write
from keepline_service.context.cache import BuildCache, TextCache
from keepline_service.context.config import BuildConfig
from keepline_service.context.exchanges import Exchange, Grouper, is_system_pin
from keepline_service.context.rendering import RenderedExchange, Renderer, stand_in_tokens
from keepline_service.context.state import Checkpoint
from keepline_service.model import Json, Message


class Window:
    def __init__(self, config: BuildConfig, checkpoint: Checkpoint, cache: TextCache) -> None:
        self.config, self.checkpoint, self._cache = config, checkpoint, cache
        self.rendered: list[RenderedExchange] = []
        # The provider's messages for all of them, and their cost.
        self.wire: list[Json] = []
        self.tokens = 0
        # The exchanges that have something to report, by seq.
        self.altered: dict[int, RenderedExchange] = {}
        self.system_seqs: list[int] = []

        writer, lines = config.writer, checkpoint.lines
        self.block = write(lines, incomplete=checkpoint.incomplete) if lines or checkpoint.incomplete else ""
        self.block_tokens = writer.cost(lines) + writer.frame if self.block else 0
        self.block_tokens += writer.incomplete_notice if checkpoint.incomplete else 0
        self.block_tally = Tally(lines)

        self._grouper = Grouper()
        self._renderer = Renderer(config, cache)
        self._last_seq = 0

    @classmethod
    def following(
        cls, config: BuildConfig, checkpoint: Checkpoint, messages: Sequence[Message], cache: BuildCache
    ) -> "Window":
        """The window for `messages`, grown from the cached one if that has the same checkpoint."""
        window = cache.window
        if window is None or window.checkpoint != checkpoint or window.config.pinned_seqs != config.pinned_seqs:
            window = cache.window = cls(config, checkpoint, cache.texts)
        window.extend(messages)
        return window

    @property
    def total_tokens(self) -> int:
        """With the memory block, and the stand-ins that the list needs at its ends."""
        return self.block_tokens + self.tokens + stand_in_tokens(self.config, *self.ends)

    @property
    def ends(self) -> tuple[Exchange | None, Exchange | None]:
        """The first and the last exchange on the wire. The first is None when the memory block opens the list."""
        opens = self.block and not self.checkpoint.block_after
        first = None if opens else next((one.exchange for one in self.rendered if one.wire), None)
        return first, next((one.exchange for one in reversed(self.rendered) if one.wire), None)

    @property
    def orphans(self) -> list[int]:
        """The seqs of results whose call is not in the window."""
        return self._grouper.orphans

    @property
    def lacks_a_call(self) -> bool:
        """A result has come, since the checkpoint, for a call that it may have left out."""
        return self.checkpoint.start > 1 and any(seq > self.checkpoint.at_seq for seq in self.orphans)

    def has_too_many_turns(self, last_turn: int) -> bool:
        if not (most := self.config.raw_turns):
            return False
        unpinned = (one.exchange for one in self.rendered if one.exchange.seq not in self.config.pinned_seqs)
        return last_turn - max(next((exchange.turn for exchange in unpinned), last_turn), 1) >= most

    def shows(self, line: Line) -> bool:
        """Whether the window or its block already has all that a recalled line says."""
        if line.zone != "recall":
            return line.facts[0] in self.block_tally.facts
        return not line.session_pk and self.checkpoint.has_message(line.seq) and line.seq not in self.shortened_seqs

    @property
    def shortened_seqs(self) -> set[int]:
        notes = (note for one in self.altered.values() for note in one.omissions)
        return {note.first_seq for note in notes if note.effect == "shortened"}

    def unseen_chars(self, messages: Sequence[Message]) -> int:
        return sum([len(m.body) for m in takewhile(lambda m: m.seq > self._last_seq, reversed(messages))])

    def extend(self, messages: Sequence[Message]) -> None:
        """Takes in those of `messages` that it has not seen."""
        first = len(messages)
        while first and messages[first - 1].seq > self._last_seq:
            first -= 1
        changed: dict[int, Exchange] = {}
        for message in messages[first:]:
            self._last_seq = message.seq
            if self.checkpoint.has_message(message.seq):
                if is_system_pin(message):
                    self.system_seqs.append(message.seq)
                changed.update((exchange.seq, exchange) for exchange in self._grouper.add(message))
        if changed and self.rendered and min(changed) < self.rendered[-1].exchange.seq:
            # A late result: later exchanges may now repeat it, so render all again, as a cold replica would.
            self.rendered, self.wire, self.tokens, self.altered = [], [], 0, {}
            self._renderer = Renderer(self.config, self._cache)
            changed = {exchange.seq: exchange for exchange in self._grouper.exchanges}
        for seq in sorted(changed):
            self._render(changed[seq])

    def _render(self, exchange: Exchange) -> None:
        if self.rendered and self.rendered[-1].exchange.seq == exchange.seq:
            outdated = self.rendered.pop()
            self.tokens -= outdated.tokens
            del self.wire[len(self.wire) - len(outdated.wire) :]
            self.altered.pop(exchange.seq, None)
        rendered = self._renderer.render(exchange, self.checkpoint.limits.get(exchange.seq))
        self.rendered.append(rendered)
        self.wire += rendered.wire
        self.tokens += rendered.tokens
        if rendered.omissions:
            self.altered[exchange.seq] = rendered
