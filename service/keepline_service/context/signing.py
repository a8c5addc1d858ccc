"""Which reasoning may go back to a provider that signs it together with all the text before it."""

from msgspec import Struct
from msgspec.structs import replace

_NO_END = 2**31


class Signing(Struct, frozen=True, array_like=True):
    """The replies that one agent wrote since the text above its window last changed. A reply is taken to be from the
    agent that had the latest context."""

    # Of the agent's `BuildConfig`.
    fingerprint: bytes
    # A digest of that text's shape.
    prefix: bytes = b""
    # Ranges of seqs, with both ends included.
    spans: tuple[tuple[int, int], ...] = ()

    def covers(self, seq: int) -> bool:
        return any(first <= seq <= last for first, last in self.spans)

    def resumed_at(self, seq: int) -> "Signing":
        return replace(self, spans=(*self.spans, (seq, _NO_END)))

    def until(self, seq: int) -> "Signing":
        return replace(self, spans=tuple((first, min(last, seq)) for first, last in self.spans if first <= seq))


def after_build(signings: tuple[Signing, ...], fingerprint: bytes, prefix: bytes, last_seq: int) -> tuple[Signing, ...]:
    """The agent that is building comes last. If its prefix has changed, none of its earlier reasoning is valid."""
    if signings and (signings[-1].fingerprint, signings[-1].prefix) == (fingerprint, prefix):
        return signings
    ended = [one.until(last_seq) for one in signings]
    own = next((one for one in ended if (one.fingerprint, one.prefix) == (fingerprint, prefix)), None)
    others = [one for one in ended if one.fingerprint != fingerprint]
    return (*others, (own or Signing(fingerprint, prefix)).resumed_at(last_seq + 1))


def after_rewind(signings: tuple[Signing, ...], seq: int) -> tuple[Signing, ...]:
    kept = [one.until(seq) for one in signings]
    return (*kept[:-1], kept[-1].resumed_at(seq + 1)) if kept else ()
