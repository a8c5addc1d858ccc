"""The exchanges that a checkpoint in the making keeps, each whole or under a token limit, and what they cost."""

from collections.abc import Sequence

from keepline_service.context.cache import TextCache
from keepline_service.context.config import BuildConfig
from keepline_service.context.exchanges import Exchange
from keepline_service.context.rendering import RenderedExchange, Renderer

# Limits are rounded down to so many leading bits, so that the next checkpoint can reuse the text that this one cut.
_LIMIT_BITS = 3


class Selection:
    def __init__(self, config: BuildConfig, cache: TextCache) -> None:
        self._config, self._cache = config, cache
        self._rendered: dict[tuple[int, int | None], RenderedExchange] = {}
        # By the exchange's seq. `limits` has only those that a limit really shortens.
        self.kept: dict[int, RenderedExchange] = {}
        self.limits: dict[int, int] = {}
        self.tokens = 0

    def is_whole(self, exchange: Exchange) -> bool:
        return exchange.seq in self.kept and exchange.seq not in self.limits

    def cost(self, exchange: Exchange, limit: int | None = None) -> int:
        """What keeping it in that form would add. It is rendered alone, which never costs less than in a window."""
        before = self.kept.get(exchange.seq)
        return self._render(exchange, limit).tokens - (before.tokens if before else 0)

    def keep(self, exchange: Exchange, limit: int | None = None) -> None:
        self.tokens += self.cost(exchange, limit)
        rendered = self.kept[exchange.seq] = self._render(exchange, limit)
        self.limits.pop(exchange.seq, None)
        if limit is not None and rendered.is_limited:
            self.limits[exchange.seq] = limit

    def keep_within(self, exchange: Exchange, room: int, limit: int | None = None) -> bool:
        """Keeps it in that form if that adds at most `room`. One that is already whole stays so."""
        if self.is_whole(exchange):
            return True
        if fits := self.cost(exchange, limit) <= max(room, 0):
            self.keep(exchange, limit)
        return fits

    def limit_to_fit(self, exchange: Exchange, room: int) -> int | None:
        """A limit under which a call and its results add at most `room`, as high as a few tries find, or else 0."""
        if self.cost(exchange) <= room:
            return None
        messages = (*exchange.messages, *(message for message, _ in exchange.answers.values()))
        sizes = sorted(self._cache.rough_tokens(message, self._config.meter) for message in messages)
        limit = _level(sizes, room - self.cost(exchange, 0))
        shift = max(limit.bit_length() - _LIMIT_BITS, 0)
        limit = limit >> shift << shift
        while limit and self.cost(exchange, limit) > room:
            limit = limit * 3 // 4
        return limit

    def _render(self, exchange: Exchange, limit: int | None) -> RenderedExchange:
        if (rendered := self._rendered.get((exchange.seq, limit))) is None:
            rendered = self._rendered[exchange.seq, limit] = Renderer(self._config, self._cache).render(exchange, limit)
        return rendered


def _level(sizes: Sequence[int], room: int) -> int:
    """The size to which the larger of some texts, given smallest first, must be cut for all to fit in `room`."""
    level = 0
    for position, size in enumerate(sizes):
        level = max(room // (len(sizes) - position), 0)
        if size >= level:
            break
        room -= size
    return level
