"""Settings and pins, resolved once into the numbers and text that every build starts from."""

from collections.abc import Sequence
from functools import cached_property
from hashlib import blake2b

import msgspec
from cachetools import LRUCache

from keepline_service.context.blocks import NOTICE, Line, Typesetter
from keepline_service.context.profiles import profile_for
from keepline_service.context.units import is_system_pin
from keepline_service.errors import BudgetError
from keepline_service.formats import to_json
from keepline_service.model import Message, Settings
from keepline_service.tokens import Meter

# Many sessions share one long prompt and one set of tools.
_pin_costs: LRUCache[bytes, tuple[int, int]] = LRUCache(4096)


class Plan:
    def __init__(self, settings: Settings, pins: Sequence[Message], meter: Meter) -> None:
        self.settings = settings
        self.meter = meter
        self.budget = settings.budget
        self.profile = profile_for(settings)
        self.type = Typesetter.of(meter)
        self.tools = [self.profile.tool(schema) for schema in settings.tools]
        self.tool_names = {schema["function"]["name"] for schema in settings.tools if "function" in schema}
        self.system = "\n\n".join([*pinned_texts(settings, pins), NOTICE])
        # Pinned user and assistant messages keep their role and their place among the others.
        self.pins = [message for message in pins if not is_system_pin(message)]
        self.pinned_seqs = frozenset(message.seq for message in pins)

        prefix = _digest(meter.name, self.system, self.tools)
        if (costs := _pin_costs.get(prefix)) is None:
            system = meter.request + meter.overhead + meter.text(self.system)
            # A profile's own form of the schemas can be the longer one.
            shaped = meter.text(to_json(self.tools)) if self.tools else 0
            costs = _pin_costs[prefix] = (system, max(meter.tools(settings.tools), shaped))
        self.system_tokens, self.tool_tokens = costs
        self.room = self.budget - self.system_tokens - self.tool_tokens

        self.result_cap = settings.max_tool_result_tokens or max(2000, self.budget // 2)
        caps = [settings.max_raw_turns, 2 if settings.mode == "summary" else 0]
        self.raw_turns = 0 if settings.mode == "full" else min(filter(None, caps), default=0)
        self.remembers = settings.mode != "window"
        # A stored step is followed only by a plan with the same fingerprint.
        self.fingerprint = _digest(
            prefix,
            [message.seq for message in self.pins],
            (self.budget, self.profile.name, settings.mode, self.raw_turns, self.result_cap),
            (settings.shares, settings.projections),
        )

    @cached_property
    def state(self) -> Line | None:
        return self.type.state(self.settings.state) if self.settings.state else None

    @cached_property
    def pinned_tokens(self) -> int:
        return self.system_tokens + self.tool_tokens + sum(map(self.tokens, self.pins))

    def tokens(self, message: Message) -> int:
        """The count taken at write, unless the model has changed since."""
        if message.meter != self.meter.name:
            message.tokens, message.meter = self.meter.message(message), self.meter.name
        return message.tokens

    def check_pins(self) -> None:
        if self.pinned_tokens > self.budget:
            raise BudgetError(
                f"The pinned zone needs {self.pinned_tokens} tokens and the budget is {self.budget}, so nothing "
                "was stored. Shorten or unpin something, or raise max_input_tokens.",
                reason="PINS_EXCEED_BUDGET",
                budget=self.budget,
                required=self.pinned_tokens,
                pinned=self.pinned_tokens,
                stored=False,
            )

    def overflow(self, needed: int, what: str) -> BudgetError:
        """The error for a build that needs `needed` tokens of room."""
        required = self.budget - self.room + needed
        return BudgetError(
            f"The pinned zone ({self.pinned_tokens} tokens) and {what} need {required} tokens, and the budget "
            f"is {self.budget}. Raise max_input_tokens, or shorten what is required.",
            budget=self.budget,
            required=required,
            pinned=self.pinned_tokens,
        )


def pinned_texts(settings: Settings, pins: Sequence[Message]) -> list[str]:
    texts = [settings.system, *(f"## {name}\n{text}" for name, text in sorted(settings.blocks.items()))]
    texts += [message.prose for message in pins if is_system_pin(message)]
    return list(dict.fromkeys(filter(None, texts)))


def _digest(*values: object) -> bytes:
    return blake2b(msgspec.json.encode(values), digest_size=12).digest()
