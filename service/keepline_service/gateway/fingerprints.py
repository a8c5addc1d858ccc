"""A fingerprint stands for what a message says, so that it is known when a caller sends it back in another form."""

import re
import string
from collections.abc import Sequence
from contextlib import suppress
from hashlib import blake2b
from typing import NamedTuple

import msgspec

from keepline_service.model import Message, Opaque, Role

# Chat programs move a model's reasoning out of the start of its reply, or wrap it in markup of their own.
_REASONING = re.compile(r'\s*<(think|thinking|details(?= type="reasoning"))\b.*?</\1>', re.S)
# Markdown and white space. A sign, a decimal point or a bracket can change what a reply says, so those count.
_FORMATTING = f"{string.whitespace}*_`#".encode()
_canonical = msgspec.json.Encoder(order="sorted").encode


class Fingerprint(NamedTuple):
    role: Role
    # Empty for a message that was erased, which could have said anything.
    digest: bytes


def fingerprint_of(message: Message) -> Fingerprint | None:
    """None for a message that says nothing, such as a withheld reply. Callers keep or drop those as they please."""
    text = message.prose
    if message.role == "assistant":
        reasoning = _REASONING.match(text)
        words = text[reasoning.end() if reasoning else 0 :].encode().translate(None, _FORMATTING)
    else:
        words = text.strip().encode()
    media = [part for part in message.parts if not isinstance(part, str) and not _is_reasoning(part)]
    # Call ids are left out, since some frameworks write their own.
    calls = [(call.name, _arguments(call.arguments)) for call in message.calls]
    results = [(result.text.strip(), result.media) for result in message.results]
    if not (words or media or calls or results):
        return None
    digest = blake2b(_canonical([message.role, media, calls, results]), digest_size=16)
    digest.update(words)
    return Fingerprint(message.role, digest.digest())


def key_of(scope: Sequence[str], fingerprints: Sequence[Fingerprint]) -> bytes:
    """Names a run of messages among those of one tenant and user."""
    return blake2b(
        _canonical(scope) + b"".join([fingerprint.digest for fingerprint in fingerprints]), digest_size=16
    ).digest()


def _is_reasoning(part: object) -> bool:
    return isinstance(part, Opaque) and part.reasoning


def _arguments(text: str) -> bytes:
    """Frameworks parse a call's arguments and write them out again."""
    with suppress(msgspec.DecodeError, RecursionError):
        return _canonical(msgspec.json.decode(text or "{}"))
    return text.encode()
