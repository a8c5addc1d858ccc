"""Turns one exchange into what a provider accepts, shortened to a token limit if it has one, and costs the outcome."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec import Struct
from msgspec.structs import replace

from keepline_service.context.arguments import SHORT_CHARS, as_object, with_long_values_cut
from keepline_service.context.cache import TextCache
from keepline_service.context.config import BuildConfig
from keepline_service.context.exchanges import Exchange, call_begun, call_ended, opaque_parts
from keepline_service.context.profiles.base import SIGNATURE_IN_ID
from keepline_service.context.projection import project
from keepline_service.context.report import KEPT_FREE, Effect, Omission, Subject
from keepline_service.context.shorten import opening_of, shorten
from keepline_service.formats import OWN_KEYS, to_json
from keepline_service.formats.values import other_fields
from keepline_service.model import SAMPLED, Call, Image, Json, Message, Opaque, Part, Result

UNANSWERED = "[no result was recorded: the outcome is unknown; do not repeat this call]"
# A reference to an earlier result pays only for a repeat of so many characters, and only under a limit this high.
_WORTH_A_REFERENCE, _ROOM_FOR_A_REFERENCE = 200, 100
# Only a text shorter than this can be shorter than the mark that would replace it.
_MAY_BE_SHORTER_THAN_A_MARK = 400
# An estimate is trusted to show that a result needs cutting only if it is so many times the limit.
_FAR_TOO_LONG = 2
_NAME_CHARS = 64
_NOT_NAME = re.compile(r"[^A-Za-z0-9_-]+")
NOT_TAKEN = "this provider cannot take it"
# These say nothing to the model, so they cost nothing and are not missed.
_BOOKKEEPING = frozenset({"id", "status", "phase"})
_CUSTOM_CALL_KEYS = OWN_KEYS | {"type", "call_id", "name", "input"}


class RenderedExchange(Struct, frozen=True):
    exchange: Exchange
    wire: list[Json]
    tokens: int
    omissions: list[Omission]
    # The results as they appear.
    results: list[str]
    # The part of `tokens` that is reasoning.
    reasoning_tokens: int

    @property
    def is_limited(self) -> bool:
        """Whether its token limit took anything away."""
        return any(note.reason == KEPT_FREE for note in self.omissions)


@dataclass(slots=True)
class _Progress:
    """What has been gathered so far for one exchange."""

    seq: int
    limit: int | None
    tokens: int = 0
    omissions: list[Omission] = field(default_factory=list)
    reasoning_tokens: int = 0
    # The ids of the calls that the provider ran itself.
    begun: set[str] = field(default_factory=set)

    def note(self, subject: Subject, effect: Effect, reason: str, seq: int) -> None:
        self.omissions.append(Omission(subject, effect, reason, seq, seq))


class Renderer:
    """Renders the exchanges of one window, in order: later ones depend on the call ids and results of earlier ones."""

    def __init__(self, config: BuildConfig, cache: TextCache) -> None:
        self._config, self._cache = config, cache
        # Which call has each id, as its exchange's seq and its position there.
        self._call_ids: dict[str, tuple[int, int]] = {}
        # For each long result that is whole in the window: its exchange's seq, its own seq and its call id.
        self._in_view: dict[str, tuple[int, int, str]] = {}

    def render(self, exchange: Exchange, limit: int | None = None) -> RenderedExchange:
        """`limit` applies to a reply, or to each result and to the long arguments of each answered call."""
        config, out = self._config, _Progress(exchange.seq, limit)
        wire: list[Json] = []
        results: list[Message] = []
        for step in exchange.steps if len(exchange.messages) > 1 else (exchange.messages,):
            first = len(results)
            messages = [shown for stored in step if (shown := self._message(stored, exchange, results, out))]
            if len(results) > first or not all(_is_only_reasoning(message.parts) for message in messages):
                wire += config.profile.exchange(messages, results[first:])
            if len(results) > first and config.profile.bridge:
                out.tokens += config.meter.overhead + config.meter.text(config.profile.bridge)

        if not wire:
            nothing = Omission("messages", "left_out", "it has nothing to show", exchange.seq, exchange.seq)
            return RenderedExchange(exchange, [], 0, [nothing], [], 0)
        if filler := config.profile.empty_reasoning:
            out.tokens += sum([config.meter.text(filler) for item in wire if item.get("reasoning_content") == filler])
        texts = [message.results[0].text for message in results]
        return RenderedExchange(exchange, wire, out.tokens, out.omissions, texts, out.reasoning_tokens)

    def _message(self, stored: Message, exchange: Exchange, results: list[Message], out: _Progress) -> Message | None:
        """The message as it is sent, if any of it is. The results of its calls are added to `results`."""
        message = self._clean(stored, out)
        if out.limit is not None and exchange.is_reply:
            message = self._opening(message, out.limit, out)
        calls = []
        for call in message.calls:
            answer = exchange.answers.get(len(results))
            calls.append(self._call(call, len(results), stored.seq, out.limit if answer else None, out))
            results.append(self._result(calls[-1], answer, out))
        if not message.parts and not calls:
            return None
        if calls or message.fields:
            message = replace(message, calls=tuple(calls), fields=self._fields(message.fields, stored.seq, out))
        out.tokens += self._tokens(message, stored) + self._opaque_tokens(message.parts)
        return message

    def _tokens(self, message: Message, stored: Message) -> int:
        """The stored count serves unless something that is counted has changed."""
        same = _counted(message) == _counted(stored)
        return self._cache.tokens(stored, self._config.meter) if same else self._config.meter.message(message)

    def _opaque_tokens(self, parts: Sequence[Part]) -> int:
        """Only some providers are sent these, so they are not in the count taken at write."""
        return sum([self._config.meter.opaque(part) for part in parts if isinstance(part, Opaque)])

    def _fields(self, fields: Opaque | None, seq: int, out: _Progress) -> Opaque | None:
        """Keeps and counts those that go back to this provider, and reports the rest."""
        if fields is None:
            return None
        own = self._config.profile.own_fields(fields)
        if any(value and key not in own and key not in _BOOKKEEPING for key, value in fields.item.items()):
            out.note("provider_content", "left_out", NOT_TAKEN, seq)
        if counted := {key: value for key, value in own.items() if key not in _BOOKKEEPING}:
            out.tokens += self._config.meter.fields(counted)
        return replace(fields, item=own) if own else None

    def _clean(self, message: Message, out: _Progress) -> Message:
        """With a valid name, a role that the provider has, and no part that it would refuse."""
        parts = self._parts(message.annotated or message.parts, message.seq, message.role != "assistant", out)
        name = _name(message.name) if message.name else ""
        if name and not self._config.profile.takes_names:
            out.note("provider_content", "left_out", "this provider takes no name on a message", message.seq)
        if message.role == "assistant":
            return replace(message, parts=parts, name=name)
        if message.role != "user":
            parts = ("[note from the operator]", *parts)
        elif not parts:
            parts = ("[empty message]",)
            out.note("messages", "stand_in", "it is empty", message.seq)
        return replace(message, role="user", parts=parts, name=name, results=())

    def _parts(self, parts: Sequence[Part], seq: int, takes_images: bool, out: _Progress) -> tuple[Part, ...]:
        kept: list[Part] = []
        # Whether the latest text or image was kept, so that what is attached to it can be.
        has_holder = False
        for part in parts:
            if isinstance(part, str):
                if has_holder := bool(part) and not part.isspace():
                    kept.append(part)
            elif isinstance(part, Opaque) and part.attached:
                if has_holder and self._config.profile.takes(part):
                    kept.append(part)
                else:
                    out.note("provider_content", "left_out", NOT_TAKEN, seq)
            elif has_holder := takes_images if isinstance(part, Image) else self._config.profile.takes(part):
                if isinstance(part, Image) or self._can_stay(part, seq, out):
                    kept.append(part)
            else:
                out.note("provider_content", "left_out", NOT_TAKEN, seq)
                if isinstance(part, Image) or not (part.reasoning or part.standalone):
                    kept.append(f"[attachment left out; seq {seq}]")
        return tuple(kept)

    def _can_stay(self, part: Opaque, seq: int, out: _Progress) -> bool:
        if part.reasoning and out.limit is not None and self._config.profile.binds_reasoning:
            # Any cut voids the signature, so the thinking is the first thing to go.
            out.note("provider_content", "left_out", KEPT_FREE, seq)
            return False
        if (ended := call_ended(part)) and ended not in out.begun:
            out.note("provider_content", "left_out", "its call is not in view", seq)
            return False
        out.begun.add(call_begun(part))
        if part.reasoning:
            out.reasoning_tokens += self._config.meter.opaque(part)
        return True

    def _opening(self, reply: Message, limit: int, out: _Progress) -> Message:
        """A reply that is only a little longer than the limit stays whole, since the mark costs tokens too."""
        meter, prose = self._config.meter, reply.prose
        if not prose or self._cache.tokens(reply, meter) <= 2 * limit:
            return reply
        short = self._cache.cut(
            (reply.seq, "reply", limit, meter.name), lambda: opening_of(prose, limit, reply.seq, meter.text)
        )
        if short == prose:
            return reply
        out.note("messages", "shortened", KEPT_FREE, reply.seq)
        others = [part for part in opaque_parts(reply) if not part.attached]
        return replace(reply, parts=(*others, short), extras=(reply.extras or {}) | {"shortened": True})

    def _call(self, call: Call, position: int, seq: int, limit: int | None, out: _Progress) -> Call:
        profile = self._config.profile
        arguments, extras = call.arguments, call.extras or {}
        item = extras.get("responses", {})
        if profile.custom_tools and item.get("type") == "custom_tool_call" and isinstance(item.get("input"), str):
            arguments, extras = item["input"], extras | {"custom": True}
            call = replace(call, extras=extras, fields=Opaque("responses", other_fields(item, _CUSTOM_CALL_KEYS)))
        elif profile.api == "responses" and item.get("type", "function_call") != "function_call":
            limit = None
        is_free_text = profile.custom_tools and "custom" in extras
        parsed = None if is_free_text else as_object(arguments)
        if parsed is None and not is_free_text:
            parsed = {"input": arguments} if arguments.strip() else {}
            arguments = to_json(parsed)
        short = arguments if limit is None else self._short_arguments(arguments, parsed, (seq, position), limit)
        if short != arguments:
            out.note("tool_call", "shortened", KEPT_FREE, seq)
            arguments = short
        name = call.name if call.name in self._config.tool_names else _name(call.name) or "tool"
        call_id, fields = self._call_id(call.id, position, seq, out), self._fields(call.fields, seq, out)
        return replace(call, id=call_id, name=name, arguments=arguments, fields=fields)

    def _call_id(self, given: str, position: int, seq: int, out: _Progress) -> str:
        owner, call_id, attempt = (out.seq, position), given, 0
        while not self._config.profile.takes_id(call_id) or self._call_ids.setdefault(call_id, owner) != owner:
            # The same on every replica, and nine letters and digits, which every provider takes.
            call_id = f"k{(seq * 4099 + position + attempt * 7919) % 16**8:08x}"
            attempt += 1
        if signature := given.partition(SIGNATURE_IN_ID)[2]:
            if call_id == given:
                out.tokens += self._config.meter.fields({"thought_signature": signature})
            else:
                out.note("provider_content", "left_out", NOT_TAKEN, seq)
        return call_id

    def _short_arguments(self, text: str, parsed: Json | None, place: tuple[int, int], limit: int) -> str:
        """`parsed` is None for a custom tool's free text."""
        meter = self._config.meter

        def cut() -> str:
            if parsed is None:
                return self._shorten(text, limit, place[0]) if len(text) > SHORT_CHARS else text
            short = with_long_values_cut(parsed, limit, lambda value, most: self._shorten(value, most, place[0]))
            return text if short == parsed else to_json(short)

        return self._cache.cut((*place, "arguments", parsed is None, limit, meter.name), cut)

    def _result(self, call: Call, answer: tuple[Message, Result] | None, out: _Progress) -> Message:
        if answer is None:
            out.note("tool_result", "stand_in", "no result was recorded", out.seq)
            message = Message("tool", results=(Result(call.id, UNANSWERED),))
            out.tokens += self._config.meter.message(message)
            return message
        stored, result = answer
        whole = Message(
            "tool",
            results=(replace(result, call_id=call.id),),
            name=_name(stored.name) if stored.role == "tool" else "",
        )
        # Cutting a text that does fit leaves it whole, so an estimate that is too high does no harm.
        is_far_too_long = stored.meter == SAMPLED and stored.tokens > _FAR_TOO_LONG * self._config.result_limit
        tokens = stored.tokens if is_far_too_long else self._tokens(whole, stored)
        shown = self._cut(whole.results[0], tokens, stored, call.name, out)
        is_whole = shown == whole.results[0]
        if shown.fields or shown.annotated:
            parts = self._parts(shown.annotated, stored.seq, True, out) if is_whole else ()
            out.tokens += len(parts) + self._opaque_tokens([p for p in parts if isinstance(p, Opaque) and p.attached])
            shown = replace(shown, annotated=parts, fields=self._fields(shown.fields, stored.seq, out))
        message = replace(whole, results=(shown,))
        out.tokens += tokens if is_whole and not is_far_too_long else self._config.meter.message(message)
        return message

    def _cut(self, result: Result, tokens: int, stored: Message, tool: str, out: _Progress) -> Result:
        """In order: the tool's projection, what the provider cannot take, a repeat, and the limit."""
        config, seq = self._config, stored.seq
        text, media = result.text, result.media
        limit = config.result_limit if out.limit is None else min(out.limit, config.result_limit)
        too_long = tokens - config.meter.overhead > limit

        def note(reason: str) -> None:
            out.note("tool_result", "shortened", reason, seq)

        if expression := config.settings.projections.get(tool):
            text = self._cache.cut((seq, hash(result.text), expression), lambda: project(result.text, expression, seq))
            if text != result.text:
                note("the tool has a projection")
        if media:
            takes_images = config.profile.images_in_results
            media = tuple(p for p in self._parts(media, seq, takes_images, out) if not isinstance(p, str))
            if media and (not takes_images or (too_long and out.limit is not None)):
                media = ()
                note(KEPT_FREE if takes_images else "this provider takes only text in a result")
            if len(media) < len(result.media):
                text = f"{text}\n[attachment left out; seq {seq}]".lstrip()

        earlier = self._in_view.get(text) if len(text) >= _WORTH_A_REFERENCE and not media else None
        uncut = text

        def shortened() -> str:
            key = (seq, hash(uncut), limit, config.meter.name)
            return self._cache.cut(key, lambda: self._shorten(uncut, limit, seq))

        if earlier and earlier[0] < out.seq and limit >= _ROOM_FOR_A_REFERENCE:
            text = to_json({"same_as_result_of": earlier[2], "chars": len(text), "seq": earlier[1]})
            note("it repeats an earlier result")
        elif too_long and (text := shortened()) != uncut:
            note(KEPT_FREE if limit < config.result_limit else "it is longer than max_tool_result_tokens")
        elif len(text) >= _WORTH_A_REFERENCE:
            self._in_view.setdefault(text, (out.seq, seq, result.call_id))
        return replace(result, text=text if media or text.strip() else "[empty result]", media=media)

    def _shorten(self, text: str, limit: int, seq: int) -> str:
        count = self._config.meter.text
        short = shorten(text, limit, seq, count)
        return text if len(text) < _MAY_BE_SHORTER_THAN_A_MARK and count(short) >= count(text) else short


def _counted(message: Message) -> object:
    """All that `Meter.message` reads."""
    calls = [(call.name, call.arguments) for call in message.calls]
    return message.parts, message.name, calls, [(result.text, result.media) for result in message.results]


def _is_only_reasoning(parts: Sequence[Part]) -> bool:
    return all(isinstance(part, Opaque) and part.reasoning for part in parts)


def _name(name: str) -> str:
    clean = _NOT_NAME.sub("_", name)[:_NAME_CHARS]
    return clean if clean.strip("_") else ""


def stand_ins(first: Exchange | None, last: Exchange | None) -> tuple[str, str]:
    """The user messages that a list needs before `first` and after `last`, or empty strings."""
    opening = "[the conversation begins]" if first and not first.from_user else ""
    closing = "" if last and (last.from_user or last.ends_with_results) else "[no new message from the user]"
    return opening, closing


def stand_in_tokens(config: BuildConfig, first: Exchange | None, last: Exchange | None) -> int:
    return sum([config.meter.overhead + config.meter.text(text) for text in stand_ins(first, last) if text])
