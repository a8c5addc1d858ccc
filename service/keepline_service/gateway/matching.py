"""Lines a resent history up with a log, to tell which of its messages are new. Pure."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from keepline_service.gateway.fingerprints import Fingerprint

# A message that repeats, such as "go on", is tried in so many of its places, which keeps the work linear.
_PLACES_TRIED = 8


class Match(NamedTuple):
    """The history's first `known` messages are in the log, and end with the log's message number `kept`.

    If `kept` is short of the log's length, the history goes another way from there.
    """

    known: int = 0
    kept: int = 0


def match(log: Sequence[Fingerprint], history: Sequence[Fingerprint], *, results_may_differ: bool) -> Match:
    """The history may lack the log's start, or a stretch after its own first messages.

    With `results_may_differ`, a tool result that the model has answered is not compared: agents blank out old ones.
    """
    answered = last_reply(history)

    def agreeing_from(in_log: int, in_history: int) -> Match:
        while in_log < len(log) and in_history < len(history):
            stored, sent = log[in_log], history[in_history]
            if stored != sent:
                is_old_result = results_may_differ and sent.role == "tool" and in_history < answered
                if stored.role != sent.role or (stored.digest and not is_old_result):
                    break
            in_log, in_history = in_log + 1, in_history + 1
        return Match(in_history, in_log)

    head = agreeing_from(0, 0)
    if head.kept == len(log) or head.known > answered >= 0:
        return head

    def replies(first: int, end: int) -> int:
        return count_replies(history[first:end])

    # The match that covers the most replies wins, then a retry, then one that reaches the log's end.
    best, best_rank = head, (replies(0, head.known), True, True)
    for in_log, in_history in _starts(log, history, head.known):
        found = agreeing_from(in_log, in_history)
        reaches_end = found.kept == len(log)
        is_retry = reaches_end and found.known == len(history) and not in_history
        # A user's "yes" is the same by chance. Only a reply shows that this is the place.
        if replies(in_history, found.known) or (is_retry and found.known > head.known):
            rank = (replies(0, found.known), is_retry and not head.known, reaches_end)
            if rank > best_rank or not best.known:
                best, best_rank = found, rank
            if reaches_end and found.known > answered:
                break
    return best


def last_reply(fingerprints: Sequence[Fingerprint]) -> int:
    """Its index, or -1."""
    return next((index for index in reversed(range(len(fingerprints))) if fingerprints[index].role == "assistant"), -1)


def count_replies(fingerprints: Sequence[Fingerprint]) -> int:
    return [one.role for one in fingerprints].count("assistant")


def _starts(log: Sequence[Fingerprint], history: Sequence[Fingerprint], head: int) -> Iterator[tuple[int, int]]:
    """Pairs of places, in the log and the history, from which the two may agree. The likeliest come first."""
    resumes = [start for start in dict.fromkeys((0, head)) if start < len(history)]
    if (reply := last_reply(log)) >= 0:
        for place in _places(history, log[reply]):
            yield from ((start + reply - place, start) for start in resumes if reply > place >= start)
    for start in resumes:
        # The first message may be one that the log no longer has word for word.
        for skip, fingerprint in enumerate(history[start : start + 2]):
            yield from ((place - skip, start) for place in _places(log, fingerprint) if place - skip > start)


def _places(fingerprints: Sequence[Fingerprint], wanted: Fingerprint) -> Iterator[int]:
    return islice(
        (index for index in reversed(range(len(fingerprints))) if fingerprints[index] == wanted), _PLACES_TRIED
    )
