"""Says where each message of a request body came from, and whether it is whole."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from keepline_service.context.blocks import Line, write
from keepline_service.context.output import UNSIGNED, Built, pieces
from keepline_service.context.rendering import RenderedExchange, stand_ins
from keepline_service.context.report import Omission
from keepline_service.formats import parse, to_json
from keepline_service.model import Json

Mark = Literal["whole", "shortened", "recalled", "pinned", "memory", "stand_in"]


class Origin(Struct, frozen=True):
    mark: Mark
    # The message in the log, or 0 for text that Keepline wrote.
    seq: int = 0
    reason: str = ""
    # The pk of the session that has the message, if it is another one.
    session_pk: int = 0


class Sent(Struct, frozen=True):
    """One message of the body. It has several origins where the provider wants messages joined."""

    message: Json
    origins: list[Origin]
    # The lines of a memory block, if it has one.
    lines: list[Line]


def messages_of(body: Json) -> list[Json]:
    """In any provider's form, starting with the system prompt."""
    messages: list[Json] = body.get("messages") or body.get("input") or []
    return [{"role": "system", "content": body["system"]}, *messages] if "system" in body else messages


def explain(built: Built, start: int, stop: int) -> list[Sent]:
    """The slice from `start` to `stop` of `messages_of` the body."""
    config, unjoined = built.layout.config, list(_unjoined(built))
    wire = [one.message for one in unjoined]

    def place(index: int) -> int:
        """Where a message ends up. The profile is asked, because it alone knows what it joins and adds."""
        return len(messages_of(config.profile.body(config.system, "", wire[: index + 1], []))) - 1

    sent = {at: Sent(message, [], []) for at, message in enumerate(messages_of(built.body)[start:stop], start)}
    if 0 in sent:
        pins = config.pinned_seqs.difference(message.seq for message in config.pins)
        sent[0].origins.extend([Origin("pinned"), *(Origin("pinned", seq) for seq in sorted(pins))])
    for index in range(bisect_right(range(len(wire)), start - 1, key=place), len(wire)):
        if (target := sent.get(place(index))) is None:
            break
        target.origins.extend(origin for origin in unjoined[index].origins if origin not in target.origins)
        target.lines.extend(unjoined[index].lines)
    for one in sent.values():
        if not one.origins:
            one.origins.append(Origin("stand_in", reason="the provider needs a message here"))
    return list(sent.values())


def marks_by_seq(built: Built) -> dict[int, list[Mark]]:
    """How each of the session's own messages was sent, if it was."""
    marks: dict[int, list[Mark]] = {seq: ["pinned"] for seq in built.layout.config.pinned_seqs}
    for origin in (origin for one in _unjoined(built) for origin in one.origins):
        if origin.seq and not origin.session_pk and origin.mark not in marks.setdefault(origin.seq, []):
            marks[origin.seq].append(origin.mark)
    return marks


def _unjoined(built: Built) -> Iterator[Sent]:
    layout, window, profile = built.layout, built.layout.window, built.layout.config.profile
    placed = pieces(layout, write(layout.turn_lines) if layout.turn_lines else "", built.unsigned)
    lines = layout.checkpoint.lines
    if window.block and not any(source is lines for source, _ in placed):
        yield _block(profile.user_text(window.block), lines)
    if opening := stand_ins(*window.ends)[0]:
        yield Sent(profile.user_text(opening), [Origin("stand_in", reason="the list must open with the user")], [])
    for source, wire in placed:
        if isinstance(source, RenderedExchange):
            yield from _exchange(built, source, wire)
        else:
            yield _block(wire[0], source)


def _block(message: Json, lines: Sequence[Line]) -> Sent:
    recalled = sorted({(line.session_pk, line.seq) for line in lines if line.zone == "recall"})
    origins = [Origin("memory"), *(Origin("recalled", seq, session_pk=pk) for pk, seq in recalled)]
    return Sent(message, origins, list(lines))


def _exchange(built: Built, rendered: RenderedExchange, wire: list[Json]) -> Iterator[Sent]:
    """Every profile writes one result for each call, in the order of the calls, after the step that made them."""
    exchange, pinned = rendered.exchange, built.layout.config.pinned_seqs
    notes = list(rendered.omissions)
    if exchange.seq in built.unsigned:
        notes.append(Omission("provider_content", "left_out", UNSIGNED, exchange.seq))
    steps, answered, after_results = iter(exchange.steps), 0, True
    for message in wire:
        if results := len(parse(to_json(message)).results):
            origins = [_result(rendered, position) for position in range(answered, answered + results)]
            answered += results
        else:
            if after_results:
                step = next(steps, exchange.messages[-1:])
            origins = [_origin(one.seq, [note for note in notes if note.subject != "tool_result"]) for one in step]
            origins += [Origin("pinned", one.seq) for one in step if one.seq in pinned]
        after_results = bool(results)
        yield Sent(message, origins, [])


def _result(rendered: RenderedExchange, position: int) -> Origin:
    if (answer := rendered.exchange.answers.get(position)) is None:
        return Origin("stand_in", reason="no result was recorded")
    message, result = answer
    # A note names a message, which may have several results, of which only some were cut.
    if len(message.results) > 1 and rendered.results[position] == result.text and not result.media:
        return Origin("whole", message.seq)
    return _origin(message.seq, rendered.omissions)


def _origin(seq: int, notes: list[Omission]) -> Origin:
    own = [note for note in notes if note.first_seq == seq]
    reasons = "; ".join(dict.fromkeys(note.reason for note in own))
    if not own:
        return Origin("whole", seq)
    return Origin("stand_in" if all(note.effect == "stand_in" for note in own) else "shortened", seq, reasons)
