"""What it takes, beside the log, to write a past context again."""

from collections.abc import Callable, Sequence
from zlib import crc32

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from keepline_service.context.blocks import Line
from keepline_service.context.cache import BuildCache
from keepline_service.context.config import BuildConfig
from keepline_service.context.layout import Layout
from keepline_service.context.output import Built, write_out
from keepline_service.context.signing import Signing
from keepline_service.context.state import BuildState, Checkpoint, LogTail
from keepline_service.context.window import Window
from keepline_service.model import Json, Message, Settings
from keepline_service.tokens import Meter

# How `LineWriter.recalled` joins later words to a message. Quoted text cannot hold it.
_LATER_WORDS = "»; later: «"


class Recipe(Struct, frozen=True):
    """The fields change at different times, and each is stored once for as long as it stays the same."""

    # With the call's own system prompt, and without the tools.
    settings: Settings
    tools: list[Json]
    pinned_seqs: list[int]
    checkpoint: Checkpoint
    turn_lines: list[Line]
    signings: tuple[Signing, ...]

    @classmethod
    def of(cls, built: Built) -> "Recipe":
        layout, config = built.layout, built.layout.config
        return cls(
            # The working state is among the turn's lines, and the rules have no say in a context.
            replace(config.settings, tools=[], state={}, guards=(), fact_rules=(), fact_types=()),
            config.settings.tools,
            sorted(config.pinned_seqs),
            replace(layout.checkpoint, shared_facts=frozenset()),
            layout.turn_lines,
            built.state.signings[-1:] if config.binds_reasoning else (),
        )

    @property
    def lines(self) -> list[Line]:
        return [*self.checkpoint.lines, *self.turn_lines]

    @property
    def quoted_sessions(self) -> set[int]:
        return BuildState((replace(self.checkpoint, lines=tuple(self.lines)),)).quoted_sessions

    @property
    def has_untraced_words(self) -> bool:
        """A recalled message may end with later words, and its line does not say which session they are from."""
        return any(line.zone == "recall" and _LATER_WORDS in line.text for line in self.turn_lines)

    def seqs(self, last_seq: int) -> list[int]:
        """The messages that `follow` needs."""
        return sorted({*self.pinned_seqs, *self.checkpoint.keep, *range(self.checkpoint.start, last_seq + 1)})

    def follow(self, tail: LogTail, meters: Callable[[str], Meter]) -> Built:
        """The same body again. Its report is not the same, since nothing is chosen or left out this time."""
        settings = replace(self.settings, tools=self.tools)
        config = BuildConfig.of(settings, self._pins(tail.messages), meters(settings.model))
        window = Window.following(config, self.checkpoint, tail.messages, BuildCache())
        layout = Layout(
            config, tail, window, self.turn_lines, recalled=(), document_ids=[], omissions=[], spare=0, outgrown=False
        )
        return write_out(layout, BuildState(signings=self.signings), None, stepped=False)

    def _pins(self, messages: Sequence[Message]) -> list[Message]:
        pinned = set(self.pinned_seqs)
        return [message for message in messages if message.seq in pinned]


def checksum(body: Json) -> int:
    """Tells whether a body that was written again is the one that was sent."""
    return crc32(msgspec.json.encode(body))
