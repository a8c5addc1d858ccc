"""Settings and pins, resolved once into the numbers and text that every build starts from."""

from collections.abc import Sequence
from hashlib import blake2b

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from keepline_service.context.blocks import NOTICE, Line, LineWriter
from keepline_service.context.exchanges import is_system_pin
from keepline_service.context.profiles import profile_for
from keepline_service.context.profiles.base import Profile
from keepline_service.errors import BudgetError
from keepline_service.formats import to_json
from keepline_service.model import Json, Message, Opaque, Settings
from keepline_service.tokens import Meter

# By default a result may take half the budget, and never has to be shorter than this.
_LEAST_RESULT_LIMIT = 2000
_RAW_TURNS_OF_SUMMARY_MODE = 2


class BuildConfig(Struct, frozen=True):
    settings: Settings
    meter: Meter
    profile: Profile
    writer: LineWriter
    # The system message, and the tools in the provider's form.
    system: str
    tools: list[Json]
    tool_names: frozenset[str]
    # The names of the tools that the provider cannot take, or not with all of their fields.
    incomplete_tools: tuple[str, ...]
    # Pinned user and assistant messages keep their role and their place among the others.
    pins: list[Message]
    pinned_seqs: frozenset[int]
    state_line: Line | None
    budget: int
    system_tokens: int
    tool_tokens: int
    # The budget less the system message and the tools.
    room: int
    result_limit: int
    # Only so many of the latest turns are sent; 0 for no limit.
    raw_turns: int
    # A checkpoint is followed only by a config with the same fingerprint.
    fingerprint: bytes
    # The model signs its reasoning together with the text before it, in whichever form that is sent.
    binds_reasoning: bool

    @classmethod
    def of(cls, settings: Settings, pins: Sequence[Message], meter: Meter) -> "BuildConfig":
        profile, writer = profile_for(settings), LineWriter(meter)
        tools, incomplete_tools = profile.tools(settings.tools)
        system = "\n\n".join([*pinned_texts(settings, pins), NOTICE])
        system_tokens = meter.request + meter.overhead + meter.recurring_text(system)
        # A profile's own form of the schemas can be the longer one.
        tool_tokens = max(meter.tools(settings.tools), meter.recurring_text(to_json(tools))) if tools else 0
        in_window = [message for message in pins if not is_system_pin(message)]
        result_limit = settings.max_tool_result_tokens or max(_LEAST_RESULT_LIMIT, settings.budget // 2)
        turn_limits = [settings.max_raw_turns, _RAW_TURNS_OF_SUMMARY_MODE if settings.mode == "summary" else 0]
        raw_turns = 0 if settings.mode == "full" else min(filter(None, turn_limits), default=0)
        shape = (
            *(meter.name, system, tools, [message.seq for message in in_window], settings.budget, profile.name),
            *(settings.mode, raw_turns, result_limit, settings.shares, settings.projections),
        )
        fingerprint = blake2b(msgspec.json.encode(shape), digest_size=12).digest()
        return cls(
            settings=settings,
            meter=meter,
            profile=profile,
            writer=writer,
            system=system,
            tools=tools,
            tool_names=frozenset(schema["function"]["name"] for schema in settings.tools if "function" in schema),
            incomplete_tools=tuple(incomplete_tools),
            pins=in_window,
            pinned_seqs=frozenset(message.seq for message in pins),
            state_line=writer.state(settings.state) if settings.state else None,
            budget=settings.budget,
            system_tokens=system_tokens,
            tool_tokens=tool_tokens,
            room=settings.budget - system_tokens - tool_tokens,
            result_limit=result_limit,
            raw_turns=raw_turns,
            fingerprint=fingerprint,
            binds_reasoning=profile.binds_reasoning or profile_for(replace(settings, profile=None)).binds_reasoning,
        )

    @property
    def remembers(self) -> bool:
        return self.settings.mode != "window"

    @property
    def recalls(self) -> bool:
        return self.remembers and self.settings.recall != "off"

    @property
    def pinned_tokens(self) -> int:
        return self.system_tokens + self.tool_tokens + sum(map(self.meter.message, self.pins))

    def leaving_room_for(self, blocks: list[Json]) -> "BuildConfig":
        """The fingerprint stays, so the checkpoint is followed for as long as it fits."""
        tokens = sum([self.meter.opaque(Opaque("chat", block, reasoning=True)) for block in blocks])
        return replace(self, room=self.room - tokens)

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

    def overflow(self, needed: int, what: str = "the latest message, tool step and required documents") -> BudgetError:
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
