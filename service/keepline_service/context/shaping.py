"""Turns one unit into what a provider accepts, cutting tool text to a cap, and costs the outcome."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from keepline_service.context.plan import Plan
from keepline_service.context.projection import project
from keepline_service.context.report import NO_ROOM, Effect, Omission, Subject
from keepline_service.context.shorten import shorten
from keepline_service.context.units import Unit
from keepline_service.errors import InvalidError
from keepline_service.formats import from_json, to_json
from keepline_service.model import Call, Image, Json, Message, Opaque, Part, Result

UNANSWERED = "[no result was recorded: the outcome is unknown; do not repeat this call]"
_WORTH_A_REFERENCE = 200  # characters
_CUTS_KEPT = 6
_NOT_NAME = re.compile(r"[^A-Za-z0-9_-]+")


@dataclass(slots=True)
class Shown:
    unit: Unit
    wire: list[Json] = field(default_factory=list)
    tokens: int = 0
    omissions: list[Omission] = field(default_factory=list)
    # The earliest unit whose result this one points to instead of repeating it.
    refers_to: int = 0
    # The results as they appear.
    results: list[str] = field(default_factory=list)
    has_reasoning: bool = False


class Shaper:
    """Shapes the units of one window, in order: later units depend on the ids and results of earlier ones."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._call_ids: dict[str, tuple[int, int]] = {}
        self._in_view: dict[str, tuple[int, int, str]] = {}

    def show(self, unit: Unit, cap: int | None = None) -> Shown:
        """`cap` bounds each result, and the arguments of each answered call, under pressure."""
        plan = self._plan
        shown = Shown(unit)
        messages = []
        results: list[Message] = []
        for original in unit.messages:
            message = self._clean(original, shown)
            if message.calls:
                calls = []
                for call in message.calls:
                    answer = unit.answers.get(len(results))
                    calls.append(self._call(call, len(results), original, cap if answer else None, shown))
                    results.append(self._result(calls[-1], answer, cap, shown))
                same = [(c.name, c.arguments) for c in calls] == [(c.name, c.arguments) for c in message.calls]
                # Counted before it is copied, so that the cached message keeps the count.
                plan.tokens(message)
                message = replace(message, calls=tuple(calls), meter=message.meter if same else "")
            if message.parts or message.calls:
                messages.append(message)
                shown.tokens += plan.tokens(message) + self._extra_tokens(message)

        said = results or any(not isinstance(p, Opaque) or not p.reasoning for m in messages for p in m.parts)
        if not said:
            return Shown(unit, omissions=[_note("messages", "left_out", "it has nothing to show", unit.seq)])
        shown.wire = plan.profile.unit(messages, results)
        if results and plan.profile.bridge:
            shown.tokens += plan.meter.overhead + plan.meter.text(plan.profile.bridge)
        return shown

    def _clean(self, message: Message, shown: Shown) -> Message:
        parts = self._parts(message.parts, message.seq, message.role != "assistant", shown)
        name = _name(message.name) if message.name else ""
        if message.role == "assistant":
            if parts == message.parts and name == message.name:
                return message
            return replace(message, parts=parts, name=name, meter="")
        if message.role != "user":
            parts = ("[note from the operator]", *parts)
        elif not parts:
            parts = ("[empty message]",)
            shown.omissions.append(_note("messages", "stand_in", "it is empty", message.seq))
        elif parts == message.parts and name == message.name and not message.results:
            return message
        return replace(message, role="user", parts=parts, name=name, results=(), meter="")

    def _parts(self, parts: Sequence[Part], seq: int, images: bool, shown: Shown) -> tuple[Part, ...]:
        kept: list[Part] = []
        for part in parts:
            if isinstance(part, str):
                if part and not part.isspace():
                    kept.append(part)
            elif images if isinstance(part, Image) else part.api == self._plan.profile.api:
                kept.append(part)
                shown.has_reasoning |= isinstance(part, Opaque) and part.reasoning
            else:
                shown.omissions.append(_note("provider_content", "left_out", "this provider cannot take it", seq))
                if isinstance(part, Image) or not (part.reasoning or part.standalone):
                    kept.append(f"[attachment left out; seq {seq}]")
        return tuple(kept)

    def _extra_tokens(self, message: Message) -> int:
        """What only this provider is sent, and so is not in the count taken at write."""
        meter = self._plan.meter
        tokens = sum([meter.opaque(part) for part in message.parts if isinstance(part, Opaque)])
        if message.extras and self._plan.profile.name == "deepseek":
            tokens += meter.text(str(message.extras.get("reasoning_content", "")))
        return tokens

    def _call(self, call: Call, position: int, source: Message, cap: int | None, shown: Shown) -> Call:
        profile, seq = self._plan.profile, source.seq
        owner, call_id, attempt = (shown.unit.seq, position), call.id, 0
        while not profile.call_id.fullmatch(call_id) or self._call_ids.setdefault(call_id, owner) != owner:
            call_id = f"k{(seq * 4099 + position + attempt * 7919) % 16**8:08x}"
            attempt += 1

        arguments = call.arguments
        extras = call.extras or {}
        if profile.api == "responses" and extras.get("responses", {}).get("type", "function_call") != "function_call":
            cap = None
        if not ("custom" in extras and profile.name == "openai") and not _is_object(arguments):
            arguments = to_json({"input": arguments} if arguments.strip() else {})
        if cap is not None and (short := self._shorten(source, arguments, cap)) != arguments:
            shown.omissions.append(_note("tool_call", "shortened", NO_ROOM, seq))
            arguments = short
        name = call.name if call.name in self._plan.tool_names else _name(call.name) or "tool"
        return replace(call, id=call_id, name=name, arguments=arguments)

    def _result(self, call: Call, answer: tuple[Message, Result] | None, cap: int | None, shown: Shown) -> Message:
        plan = self._plan
        if answer is None:
            shown.omissions.append(_note("tool_result", "stand_in", "no result was recorded", shown.unit.seq))
            message = Message("tool", results=(Result(call.id, UNANSWERED),))
        else:
            source, result = answer
            name = _name(source.name) if source.role == "tool" else ""
            message = Message("tool", results=(replace(result, call_id=call.id),), name=name, seq=source.seq)
            if source.results == (result,) and not source.parts and name == source.name:
                message.tokens, message.meter = plan.tokens(source), source.meter
            message = self._cut(message, source, call.name, cap, shown)
        shown.tokens += plan.tokens(message)
        shown.results.append(message.results[0].text)
        return message

    def _cut(self, message: Message, source: Message, tool: str, cap: int | None, shown: Shown) -> Message:
        plan, seq = self._plan, message.seq
        (result,) = message.results
        text, media = result.text, result.media
        limit = plan.result_cap if cap is None else min(cap, plan.result_cap)
        over = plan.tokens(message) - plan.meter.overhead > limit

        def note(reason: str) -> None:
            shown.omissions.append(_note("tool_result", "shortened", reason, seq))

        if expression := plan.settings.projections.get(tool):
            projected = _remembered(source, (text, expression), lambda: project(result.text, expression, seq))
            if projected != text:
                text = projected
                note("the tool has a projection")
        if media:
            images = plan.profile.images_in_results
            media = tuple(p for p in self._parts(media, seq, images, shown) if not isinstance(p, str))
            if media and (not images or (over and cap is not None)):
                media = ()
                note(NO_ROOM if images else "this provider takes only text in a result")
            if len(media) < len(result.media):
                text = f"{text}\n[attachment left out; seq {seq}]".lstrip()

        earlier = self._in_view.get(text) if len(text) >= _WORTH_A_REFERENCE and not media else None
        if earlier and earlier[0] < shown.unit.seq and limit >= 100:
            shown.refers_to = min(shown.refers_to or earlier[0], earlier[0])
            text = to_json({"same_as_result_of": earlier[2], "chars": len(text), "seq": earlier[1]})
            note("it repeats an earlier result")
        elif over and (short := self._shorten(source, text, limit)) != text:
            text = short
            note(NO_ROOM if limit < plan.result_cap else "it passes the cap on tool results")
        elif len(text) >= _WORTH_A_REFERENCE:
            self._in_view.setdefault(text, (shown.unit.seq, seq, result.call_id))
        if not media and not text.strip():
            text = "[empty result]"
        if text is result.text and media == result.media:
            return message
        return replace(message, results=(replace(result, text=text, media=media),), meter="")

    def _shorten(self, source: Message, text: str, limit: int) -> str:
        """The same object when cutting would gain nothing."""
        meter = self._plan.meter

        def cut() -> str:
            short = shorten(text, limit, source.seq, meter.text)
            # At a very low limit, the mark can be longer than what it replaces.
            return text if len(text) < 400 and meter.text(short) >= meter.text(text) else short

        return _remembered(source, (text, limit, meter.name), cut)


def _remembered(source: Message, key: object, make: Callable[[], str]) -> str:
    if source.cuts is None:
        source.cuts = {}
    # Putting it back makes it the newest, so the forms that steps keep asking for stay.
    cut = source.cuts[key] = source.cuts.pop(key, "") or make()
    if len(source.cuts) > _CUTS_KEPT * (len(source.results) + len(source.calls)):
        del source.cuts[next(iter(source.cuts))]
    return cut


def _note(subject: Subject, effect: Effect, reason: str, seq: int) -> Omission:
    return Omission(subject, effect, reason, seq, seq)


def _name(name: str) -> str:
    clean = _NOT_NAME.sub("_", name)[:64]
    return clean if clean.strip("_") else ""


def _is_object(arguments: str) -> bool:
    try:
        return isinstance(from_json(arguments, "arguments"), dict)
    except InvalidError:
        return False


def stand_ins(first: Unit | None, last: Unit | None) -> tuple[str, str]:
    """The user messages that a list needs before `first` and after `last`, or empty strings."""
    opening = "[the conversation begins]" if first and not first.from_user else ""
    closing = "" if last and (last.from_user or last.calls) else "[no new message from the user]"
    return opening, closing


def stand_in_tokens(plan: Plan, first: Unit | None, last: Unit | None) -> int:
    return sum([plan.meter.overhead + plan.meter.text(text) for text in stand_ins(first, last) if text])
