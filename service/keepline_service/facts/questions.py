"""What the agent has just asked for, which labels a bare answer."""

import re
from collections.abc import Iterator, Sequence

from keepline_service.facts import identifiers, lexicon
from keepline_service.facts.passage import MAX_QUOTE, Passage
from keepline_service.model import Message

_ASKING = re.compile(lexicon.ASKING)


def last_words(earlier: Sequence[Message]) -> Passage:
    """The end of the agent's message that the user is answering. Empty if there is none."""
    asker = next((message for message in reversed(earlier) if message.source != "user"), None)
    return Passage(asker.prose[-MAX_QUOTE:] if asker and asker.source != "tool" else "")


def requests(words: Passage) -> Iterator[str]:
    """The sentences that ask for something, lowered."""
    return (words.low[start:end] for start, end in words.sentences() if _ASKING.search(words.low, start, end))


def keys_asked(words: Passage) -> set[str]:
    """The kinds of identifier that are asked for."""
    return {key for sentence in requests(words) for key in identifiers.labels(sentence)}
