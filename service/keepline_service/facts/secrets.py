"""Hides card numbers, passwords, one-time codes, keys and national ids, so that they stay where they were said."""

import re
from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from msgspec.structs import replace

from keepline_service.facts import questions, secret_formats
from keepline_service.facts.json_fields import is_json
from keepline_service.facts.passage import Passage, Span
from keepline_service.model import Message

MASK = "[secret]"
# How many messages back a label or an earlier mention is looked for.
REACH = 6

# How much of each earlier text is read, and how many of the latest secrets are looked for again.
_EARLIER_CHARS = 16 * 1024
_MAX_ECHOES = 32
# A longer message is not a bare answer.
_ANSWER_CHARS = 200

_REQUEST = re.compile(
    r"\b(?:what|which|enter|provide|tell|give|share|send|confirm|type|read|paste|need|have|get|reply|verify)\b"
    r"|please|^[^.]{0,30}\?$|请|麻烦|提供|多少|什么|告诉|发我|报一下"
)
_ANSWER_LEAD = re.compile(r"(?:(?:sure|ok|okay|yes|it's|its|it is|try|好的?|是)[ ,.:]*)*", re.IGNORECASE)
_WORD_START = re.compile(r"(?<![!-~])[!-~]|(?<=[,:;(])[!-~]")
_DIGIT_RUN = re.compile(r"(?<![\w$€£¥])(?<!\d\.)\d++(?:[ -]\d++){0,7}(?!\w)", re.ASCII)
# Where one of these words is said again, it nearly always has its ordinary meaning.
_STOCK_PASSWORD = re.compile("admin|root|user|guest|test|dummy|example|secret|pass(?:word)?|postgres|mysql|redis")
_SEPARATORS = re.compile(r"[ .-]")
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)


def mask(text: str) -> str:
    """The text with each secret replaced by `MASK`."""
    spans = _Reader().secrets(text, None)
    return _masking(text, spans) if spans else text


def masked(message: Message, earlier: Sequence[Message]) -> Message:
    """A copy whose prose, results and call arguments are masked, or the message itself if it holds no secret.

    `earlier` holds the few messages before it, oldest first. The copy has no `body`, which would hold the secret.
    """
    return _hidden(message, earlier, _masking)


def blanked(message: Message, earlier: Sequence[Message]) -> Message:
    """Like `masked`, but each character of a secret becomes NUL, so that offsets hold."""
    return _hidden(message, earlier, _blanking)


def just_before(log: Sequence[Message], position: int) -> Sequence[Message]:
    """The `earlier` of `masked` and `blanked`, for the message at that position."""
    return log[max(position - REACH, 0) : position]


def seqs_before(seq: int) -> range:
    """The seqs of the messages that can show something in message `seq` to be a secret."""
    return range(max(seq - REACH, 1), seq)


def _hidden(message: Message, earlier: Sequence[Message], hide: Callable[[str, list[Span]], str]) -> Message:
    earlier = earlier[-REACH:]
    own = _texts(message)
    before = [text[:_EARLIER_CHARS] for one in earlier for text in _texts(one)]
    if not secret_formats.hints("\n".join(own + before)):
        return message

    reader = _Reader()
    for index, one in enumerate(earlier):
        question = _question(one, earlier[:index])
        for text in _texts(one):
            stretches = secret_formats.around_hints(text[:_EARLIER_CHARS])
            reader.secrets(stretches, question if len(text) <= _ANSWER_CHARS else None)
    question = _question(message, earlier)
    # A message's prose may repeat a secret that only its call labels, so all of it is read once beforehand.
    for text in own if len(own) > 1 else ():
        reader.secrets(text, question, remember_numbers=False)
    changed = {text: hide(text, spans) for text in own if (spans := reader.secrets(text, question))}
    if not changed:
        return message
    return replace(
        message,
        parts=tuple(changed.get(part, part) if isinstance(part, str) else part for part in message.parts),
        calls=tuple(replace(call, arguments=changed.get(call.arguments, call.arguments)) for call in message.calls),
        results=tuple(
            replace(result, text=changed[result.text], item=None) if result.text in changed else result
            for result in message.results
        ),
        body="",
    )


def _texts(message: Message) -> list[str]:
    texts = [part for part in message.parts if isinstance(part, str)]
    if message.calls or message.results:
        texts += [call.arguments for call in message.calls] + [result.text for result in message.results]
    return texts


def _question(message: Message, earlier: Sequence[Message]) -> Passage | None:
    """The agent's words that the message answers."""
    return questions.last_words(earlier) if message.source == "user" and earlier else None


class _Reader:
    """Reads texts in the order in which they were said, and knows a secret when it is said again."""

    def __init__(self) -> None:
        self._known: dict[str, None] = {}
        self._in_the_open: list[str] = []

    def secrets(self, text: str, question: Passage | None, *, remember_numbers: bool = True) -> list[Span]:
        """In order, and apart from each other. `question` is what the text answers."""
        hints = secret_formats.hints(text)
        is_answer = question is not None and len(text) <= _ANSWER_CHARS
        if not hints and not is_answer and not self._known:
            return []
        passage, origins = secret_formats.unescaped(text)
        spans: list[Span] = []
        if "label" in hints:
            spans += secret_formats.labelled(passage)
        if "format" in hints:
            spans += secret_formats.formatted(passage)
        if question and is_answer:
            spans += _answers(passage, question)
        if "number" in hints and not (question and is_answer and _asks_for_a_reference(question)):
            spans += [span for span in secret_formats.numbers(passage) if not self._was_open(passage, span)]
        values = (passage.text[start:end] for start, end in spans)
        self._known |= dict.fromkeys(value for value in values if not _STOCK_PASSWORD.fullmatch(value))
        spans += [detail for span in spans for detail in secret_formats.card_details(passage, span)]
        spans = _joined([*spans, *self._echoes(passage)])
        if "number" in hints and remember_numbers:
            self._in_the_open.append(_blanking(passage.text, spans)[:_EARLIER_CHARS])
        return [(origins[start], origins[end]) for start, end in spans] if origins else spans

    def _was_open(self, passage: Passage, span: Span) -> bool:
        """Whether the number has just been given as an order's or the like."""
        number = passage.text[span[0] : span[1]]
        return any(number in text for text in self._in_the_open[-REACH:])

    def _echoes(self, passage: Passage) -> Iterator[Span]:
        text = passage.text
        numbers = set()
        for secret in islice(reversed(self._known), _MAX_ECHOES):
            if (digits := _SEPARATORS.sub("", secret)).isdigit():
                numbers.add(digits)
                continue
            start = text.find(secret)
            while start >= 0:
                end = start + len(secret)
                if not secret.isalpha() or not re.search("[A-Za-z]", text[start - 1 : start] + text[end : end + 1]):
                    yield start, end
                start = text.find(secret, end)
        for run in _DIGIT_RUN.finditer(text) if numbers else ():
            if _SEPARATORS.sub("", run[0]) in numbers:
                yield run.span()
            elif " " in run[0]:
                for group in re.finditer(r"[\d-]+", run[0]):
                    if group[0].replace("-", "") in numbers:
                        yield run.start() + group.start(), run.start() + group.end()


def _asks_for_a_reference(question: Passage) -> bool:
    keys = questions.keys_asked(question)
    return any(key.endswith(("_number", "_reference")) for key in keys - {"account_number"})


def _answers(passage: Passage, question: Passage) -> Iterator[Span]:
    """The values that have the shape of a secret which the agent has asked for."""
    if not _REQUEST.search(question.low):
        return
    asked = " ".join(questions.requests(question))
    # "We have texted you a code. What is it?" names the secret in another sentence than the request.
    names_its_own = questions.keys_asked(question) or re.search("e-?mail|name|邮箱|姓名", asked)
    kinds = secret_formats.kinds_named(asked if names_its_own else question.text)
    text = passage.text
    lead = _ANSWER_LEAD.match(text)
    first = lead.end() if lead else 0
    for kind in kinds:
        for start in {first, *(word.start() for word in _WORD_START.finditer(text))}:
            span = secret_formats.value_at(kind, text, start, plain=start == first and not names_its_own)
            if span and not secret_formats.is_reference(passage, start):
                yield span


def _joined(spans: list[Span]) -> list[Span]:
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined


def _blanking(text: str, spans: list[Span]) -> str:
    return _replacing(text, spans, lambda start, end: "\0" * (end - start))


def _masking(text: str, spans: list[Span]) -> str:
    if not is_json(text):
        return _replacing(text, spans, lambda start, end: MASK)
    # A number that is masked needs quotes for the text to stay JSON.
    edges = [edge for string in _JSON_STRING.finditer(text) for edge in string.span()]
    return _replacing(text, spans, lambda start, end: MASK if bisect(edges, start) % 2 else f'"{MASK}"')


def _replacing(text: str, spans: list[Span], stand_in: Callable[[int, int], str]) -> str:
    pieces: list[str] = []
    done = 0
    for start, end in spans:
        pieces += text[done:start], stand_in(start, end)
        done = end
    return "".join(pieces) + text[done:]
