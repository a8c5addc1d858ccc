"""Masks text that was taken from a message before its secrets were hidden: an old fact, or an operator's."""

import re
from collections.abc import Collection, Sequence

from keepline_service.facts.secrets import MASK, blanked, mask
from keepline_service.formats import to_json
from keepline_service.model import Message
from keepline_service.text import compact


def secrets_in(message: Message, earlier: Sequence[Message]) -> set[str]:
    """A quote may lack the label that gives a secret away, so secrets are found in the whole message."""
    hidden = blanked(message, earlier)
    if hidden is message:
        return set()
    text = message.text
    return {text[run.start() : run.end()].strip("\0") for run in re.finditer("\0+", hidden.text)} - {""}


def conceal(text: str, secrets: Collection[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        if secret in text:
            text = re.sub(rf"(?<![A-Za-z0-9]){re.escape(secret)}(?![A-Za-z0-9])", MASK, text)
    return mask(text)


def conceal_fact(key: str, value: str, quote: str, secrets: Collection[str]) -> tuple[str, str]:
    """The value and the quote. The value is `MASK` if it is nothing but a secret."""
    labelled = to_json({key: value})
    masked = mask(labelled)
    is_secret = compact(value) in map(compact, secrets) or masked == to_json({key: MASK})
    # An order number that passes for a card's needs the label in its quote or key to be told apart.
    if not is_secret and not secrets and value not in quote and masked == labelled:
        return value, mask(quote)
    if not is_secret and value in (hidden := conceal(quote, secrets)):
        return value, hidden
    if is_secret or (value in quote and not any(map(str.isspace, value)) and value.isascii()):
        return MASK, conceal(quote, [*secrets, value])
    return conceal(value, secrets), conceal(quote, secrets)
