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
# An identifier adds to that, and an agent's question or lead-in takes from it.
_FOR_AN_IDENTIFIER, _FOR_A_LEAD_IN = 2, -1
# Length adds up to 1, which it reaches at so many bytes.
_FULL_BYTES = 40
_LEAST_SCORE = 0.2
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
    distinct: dict[str, Candidate] = {}
    for one in in_order:
        distinct.setdefault(one.line, one)
    position = {line: at for at, line in enumerate(distinct)}

    def best_first(one: Candidate) -> tuple[float, int]:
        """Among equals, the user's first request and the agent's last outcome say most."""
        return -one.score, position[one.line] if one.by_user else -position[one.line]

    ranked = sorted(distinct.values(), key=best_first)
    # Each side gets a line before either gets two.
    leads = [one for one in ranked if one.by_user][:1] + [one for one in ranked if not one.by_user][:1]
    picked: list[str] = []
    room = MAX_SUMMARY + len(_JOINT)
    for line in dict.fromkeys(one.line for one in leads + ranked):
        if len(line) + len(_JOINT) <= room and len(picked) < _MAX_PICKS:
            picked.append(line)
            room -= len(line) + len(_JOINT)
    return _JOINT.join(sorted(picked, key=position.__getitem__))


def _scored(prose: str, by_user: bool) -> Iterator[tuple[float, str]]:
    passage = Passage(speech.own_words(prose if by_user else speech.spoken(prose)))
    sentences = (passage.trim(*span) for span in islice(passage.sentences(), _SENTENCES_PER_MESSAGE))
    spans = [(start, end) for start, end in sentences if not _is_small_talk(passage.low[start:end])]
    for (start, end), statement in zip(spans, read(passage, spans, agent=not by_user), strict=True):
        low = passage.low[start:end]
        score = float(_WEIGHTS.get(statement.key, _OTHER_FACT))
        if statement.effect != "fulfils" and statement.revises > PERHAPS / 2:
            score = _REVISION
        score += (_FOR_AN_IDENTIFIER if codes(low) else 0) + min(len(low.encode()), _FULL_BYTES) / _FULL_BYTES
        if not by_user and low.endswith(("?", ":")):
            score += _FOR_A_LEAD_IN
        if score > _LEAST_SCORE:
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
