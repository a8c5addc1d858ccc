"""What the agent has just asked for, which labels a bare answer."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from keepline_service.facts import identifiers, lexicon
from keepline_service.facts.passage import MAX_QUOTE, Passage
from keepline_service.model import Message

_ASKING = re.compile(lexicon.ASKING)
_ASKS_NAME = re.compile(lexicon.ASKS_NAME)
_ASKS_ADDRESS = re.compile(lexicon.ASKS_ADDRESS)


class Asked(Struct, frozen=True):
    # The kinds of identifier, in the order of asking.
    keys: tuple[str, ...] = ()
    name: bool = False
    address: bool = False


def last_words(earlier: Sequence[Message]) -> Passage:
    """The end of the agent's message that the user is answering. Empty if there is none."""
    asker = next((message for message in reversed(earlier) if message.source != "user"), None)
    return Passage(asker.prose[-MAX_QUOTE:] if asker and asker.source != "tool" else "")


def requests(words: Passage) -> Iterator[str]:
    """The sentences that ask for something, lowered."""
    return (words.low[start:end] for start, end in words.sentences() if _ASKING.search(words.low, start, end))


def just_asked(earlier: Sequence[Message]) -> Asked:
    request = " ".join(requests(last_words(earlier)))
    if not request:
        return Asked()
    keys = tuple(dict.fromkeys(identifiers.labels(request)))
    return Asked(keys, bool(_ASKS_NAME.search(request)), bool(_ASKS_ADDRESS.search(request)))


def keys_asked(words: Passage) -> set[str]:
    """The kinds of identifier that are asked for."""
    return {key for sentence in requests(words) for key in identifiers.labels(sentence)}
