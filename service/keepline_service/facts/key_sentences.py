"""The summary that needs no model: a few sentences, word for word."""

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from keepline_service.facts import secrets, speech
from keepline_service.facts.cues import any_of
from keepline_service.facts.passage import Passage, head
from keepline_service.facts.statements import PERHAPS, read
from keepline_service.model import Message
from keepline_service.text import codes

MAX_SUMMARY = 300

_SHORTEST_SENTENCE, _MAX_SENTENCE = 4, 140
_MAX_PICKS = 4
_MAX_PROSE = 4000
_SENTENCES_PER_MESSAGE = 10
_JOINT = " / "
# What a sentence is worth by the type of fact that it states, and if it may revise an earlier one.
_WEIGHTS = {"": 0, "commitment": 7, "request": 6, "done": 6, "instruction": 5}
_OTHER_FACT, _REVISION = 4, 7
_PLEASANTRIES = any_of(
    "hi hello hey there thanks thank you so very much ok okay yes yeah no nope sure great good fine perfect"
    " bye goodbye morning afternoon evening night welcome you're are how i i'm am can may help assist today"
    " is that that's all it's it a have nice day too and for your the anything else with my pleasure problem"
    " lot cool 你好 您好 在吗 在的 谢谢 感谢 多谢 好的 好 嗯 哦 哈 啊 呀 的 了 亲 您 你 再见 拜拜 不客气"
    " 不用谢 没事 收到 请问 有什么 可以 能 帮 吗 还 没有 早上 晚上 非常 祝 生活 愉快"
)
_SMALL_TALK = re.compile(rf"(?:[\W_]|{_PLEASANTRIES}(?![a-z']))*+")


class Candidate(NamedTuple):
    """A sentence that a summary may have, after its speaker."""

    line: str
    score: float
    by_user: bool


def summarise(messages: Sequence[Message], leaving_out: Container[int] = ()) -> str:
    """What was asked and what was settled, in order, on one line. Empty if it was all small talk.

    The messages with a seq in `leaving_out` give no sentence, but may show that another holds a secret.
    """
    positions = [position for position, message in enumerate(messages) if message.seq not in leaving_out]
    return summary_from(one for position in positions for one in candidates(messages, position))


def candidates(messages: Sequence[Message], position: int) -> list[Candidate]:
    """Those in one of the messages."""
    message = messages[position]
    if not message.parts or message.role not in ("user", "assistant"):
        return []
    by_user = message.source == "user"
    prose = secrets.blanked(message, secrets.just_before(messages, position)).prose
    scored = _scored(head(prose, _MAX_PROSE), by_user)
    return [Candidate(f"{message.source}: {sentence}", score, by_user) for score, sentence in scored]


def summary_from(in_order: Iterable[Candidate]) -> str:
    lines: dict[str, tuple[float, int, bool]] = {}
    for line, score, by_user in in_order:
        lines.setdefault(line, (score, len(lines), by_user))

    # The first request and the last outcome say most, and each side gets a line before either gets two.
    ranked = sorted(lines, key=lambda line: (-lines[line][0], lines[line][1] * (1 if lines[line][2] else -1)))
    leads = [line for side in (True, False) for line in islice((x for x in ranked if lines[x][2] == side), 1)]
    picked: list[str] = []
    room = MAX_SUMMARY + len(_JOINT)
    for line in dict.fromkeys(leads + ranked):
        if len(line) + len(_JOINT) <= room and len(picked) < _MAX_PICKS:
            picked.append(line)
            room -= len(line) + len(_JOINT)
    return _JOINT.join(sorted(picked, key=lambda line: lines[line][1]))


def _scored(prose: str, by_user: bool) -> Iterator[tuple[float, str]]:
    passage = Passage(speech.own_words(prose if by_user else speech.spoken(prose)))
    sentences = (passage.trim(*span) for span in islice(passage.sentences(), _SENTENCES_PER_MESSAGE))
    spans = [(start, end) for start, end in sentences if not _is_small_talk(passage.low[start:end])]
    for (start, end), statement in zip(spans, read(passage, spans, agent=not by_user), strict=True):
        low = passage.low[start:end]
        score = float(_WEIGHTS.get(statement.key, _OTHER_FACT))
        if statement.effect != "fulfils" and statement.revises > PERHAPS / 2:
            score = _REVISION
        score += 2 * bool(codes(low)) + min(len(low.encode()), 40) / 40
        if not by_user and low.endswith(("?", ":")):
            score -= 1
        if score > 0.2:
            yield score, _clip(" ".join(passage.raw[start:end].split()))


def _is_small_talk(low: str) -> bool:
    return len(low) < _SHORTEST_SENTENCE or bool(_SMALL_TALK.fullmatch(low))


def _clip(sentence: str) -> str:
    """Cuts between words or clauses, so that no number is left half written."""
    limit = _MAX_SENTENCE - len("assistant: ")
    if len(sentence) <= limit:
        return sentence
    cut = max(sentence.rfind(mark, limit // 2, limit) for mark in " ，、；")
    kept = sentence[:cut] if cut > 0 else sentence[:limit].rstrip("0123456789０１２３４５６７８９,.")
    return kept + "…"
