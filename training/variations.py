"""Makes new sentences out of the examples. They need no labels and little grammar, since the teacher judges each."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from training.examples import Example

# Labelled sentences are drawn this much more often than the others, since there is more to learn around them.
LABELLED_WEIGHT = 2
# A word seen more often than this is probably grammar, and its neighbours would not fit in its place.
COMMON = 150
SWAP_CHANCE = 0.4
MAX_PIECES = 40

# A word with the space before it, or one character.
_PIECE = re.compile(r" ?(?:[A-Za-z0-9£$€][\w'@.-]*\w|\S)", re.ASCII)
_CLAUSE_END = re.compile(r"[,;:] ?| (?=and |but |so |because )")


class Variations:
    def __init__(self, examples: Sequence[Example], neighbours: Mapping[str, list[str]]) -> None:
        """`neighbours` has words of like meaning for each word."""
        self._examples = [one for one in examples for _ in range(LABELLED_WEIGHT if one.labels else 1)]
        self._neighbours = neighbours
        self._counts = Counter(_word(piece) for one in examples for piece in _PIECE.findall(one.text))
        self._endings = defaultdict(list)
        self._alike = defaultdict(list)
        for one in self._examples:
            pieces = _PIECE.findall(one.text)
            self._alike[one.speaker, _chinese(one.text)].append(one.text)
            for at, piece in enumerate(pieces):
                self._endings[one.speaker, _word(piece)].append("".join(pieces[at + 1 :]))

    def make(self, count: int) -> list[Example]:
        seen = {(one.speaker, one.text) for one in self._examples}
        made: list[Example] = []
        while len(made) < count:
            source = random.choice(self._examples)
            vary = random.choice([self._cross, self._cross, self._join, self._shorten, self._keep, self._keep])
            pieces = _PIECE.findall(vary(source))
            if vary == self._keep or random.random() < SWAP_CHANCE:
                pieces = self._swap_words(pieces)
            text = "".join(pieces).strip()
            if 1 < len(pieces) <= MAX_PIECES and (source.speaker, text) not in seen:
                seen.add((source.speaker, text))
                made.append(Example(source.speaker, frozenset(), text))
        return made

    def _keep(self, source: Example) -> str:
        return source.text

    def _cross(self, source: Example) -> str:
        """Starts as one sentence, and goes on as another from a word that they share."""
        pieces = _PIECE.findall(source.text)
        at = random.randrange(len(pieces))
        return "".join(pieces[: at + 1]) + random.choice(self._endings[source.speaker, _word(pieces[at])])

    def _join(self, source: Example) -> str:
        """Puts a clause of another sentence before or after this one."""
        chinese = _chinese(source.text)
        other = random.choice(_CLAUSE_END.split(random.choice(self._alike[source.speaker, chinese]))) or source.text
        first, second = random.sample([source.text, other], 2)
        if not re.match(r"I\b", second):
            second = second[0].lower() + second[1:]
        return first.rstrip(".。!?") + ("," if chinese else random.choice([", ", ", and ", ", so ", ", but "])) + second

    def _shorten(self, source: Example) -> str:
        """Keeps one clause or drops a few words, which shows what the verdict rests on."""
        if len(clauses := _CLAUSE_END.split(source.text)) > 1:
            return random.choice(clauses)
        pieces = _PIECE.findall(source.text)
        at = random.randrange(len(pieces))
        return "".join(pieces[:at] + pieces[at + random.randint(1, 3) :])

    def _swap_words(self, pieces: list[str]) -> list[str]:
        """Brings in words that no example has."""
        swapped, at = [], 0
        while at < len(pieces):
            pair = "".join(pieces[at : at + 2])
            size = 2 if _chinese(pair) and pair in self._neighbours else 1
            old = "".join(pieces[at : at + size])
            word = _word(old)
            if word in self._neighbours and self._counts[word] < COMMON and random.random() < SWAP_CHANCE:
                old = old.lower().replace(word, random.choice(self._neighbours[word]))
            swapped.append(old)
            at += size
        return swapped


def _word(piece: str) -> str:
    return piece.strip().lower()


def _chinese(text: str) -> bool:
    return any("\u4e00" <= character <= "\u9fff" for character in text)
