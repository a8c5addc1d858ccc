"""All that one session's builds remember in order to save work. A new, empty cache gives the same contexts."""

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING

from cachetools import LRUCache

from keepline_service.model import SAMPLED, Message
from keepline_service.tokens import Meter

if TYPE_CHECKING:
    from keepline_service.context.window import Window

_COUNTS_KEPT = 4096
_CUT_CHARS_KEPT = 400_000


class TextCache:
    """Token counts and shortened texts."""

    def __init__(self) -> None:
        self._counts: dict[tuple[int, str], int] = {}
        self._cuts: LRUCache[Hashable, str] = LRUCache(_CUT_CHARS_KEPT, len)

    @property
    def cut_chars(self) -> int:
        return int(self._cuts.currsize)

    def tokens(self, message: Message, meter: Meter) -> int:
        """The count taken when the stored message was written, unless the model has changed since."""
        if message.meter == meter.name:
            return message.tokens
        if (tokens := self._counts.get((message.seq, meter.name))) is None:
            if len(self._counts) >= _COUNTS_KEPT:
                self._counts.clear()
            tokens = self._counts[message.seq, meter.name] = meter.message(message)
        return tokens

    def rough_tokens(self, message: Message, meter: Meter) -> int:
        """For choosing a limit. It does not count a large result that was only sampled."""
        return message.tokens if message.meter == SAMPLED else self.tokens(message, meter)

    def cut(self, key: Hashable, make: Callable[[], str]) -> str:
        """A shortened text. Making one reads all of the original."""
        if (text := self._cuts.get(key)) is None:
            text = make()
            if len(text) <= _CUT_CHARS_KEPT:
                self._cuts[key] = text
        return text


class BuildCache:
    """Entries are known by seq, so a rewind or an erasure needs a new cache."""

    def __init__(self) -> None:
        self.texts = TextCache()
        # The window of the last build. The next one renders only the messages that are new to it. It must not refer
        # back to this object: in a cycle, an evicted session would keep its memory until a full garbage collection.
        self.window: Window | None = None
