"""Matching, assembling and releasing, with no server."""

import json
import random

import pytest

from keepline_service.formats import parse
from keepline_service.gateway.chunks import EventReader, Reply
from keepline_service.gateway.fingerprints import Fingerprint, fingerprint_of
from keepline_service.gateway.matching import match
from keepline_service.gateway.sentences import SentenceGate
from keepline_service.model import Guard
from tests.gateway.chat import assistant, user
from tests.support.upstream import calling, chunk, chunks


def fingerprints(words):
    """Capitals are replies, digits are tool results, and ? is an erased message of the user's."""
    role = {True: "assistant", False: "user"}
    return [Fingerprint("tool" if c.isdigit() else role[c.isupper()], c.strip("?").encode()) for c in words]


@pytest.mark.parametrize(
    ("log", "history", "known", "kept"),
    [
        ("", "a", 0, 0),
        ("aA", "aAb", 2, 2),
        ("aAb", "aAb", 3, 3),
        ("aAbB", "aAb", 3, 3),
        ("aAbB", "aAx", 2, 2),
        ("aAbBcC", "bBcCd", 4, 6),
        ("aAbBcC", "Cd", 1, 6),
        ("aAbBcC", "aCd", 2, 6),
        ("aAbBcC", "bBx", 2, 4),
        ("aAbBc", "bBc", 3, 5),
        ("aAbBcC", "aAxBcCd", 2, 2),
        ("aAbBcC", "aAc", 2, 2),
        ("aAbB", "b", 0, 0),
        ("aAyYyY", "yYy", 2, 6),
        ("yYyY", "yYy", 3, 3),
        ("aA?BcC", "aAbBcCd", 6, 6),
        ("aA?BcC", "bBcCd", 4, 6),
        ("aA1B2C", "aA0B0Cb", 6, 6),
        ("aA1", "aA2", 2, 2),
    ],
)
def test_a_history_is_lined_up_with_the_log(log, history, known, kept):
    assert match(fingerprints(log), fingerprints(history), results_may_differ=True) == (known, kept)


def test_results_can_be_required_to_agree():
    assert match(fingerprints("aA1B"), fingerprints("aA2Bb"), results_may_differ=False) == (2, 2)


@pytest.mark.parametrize("seed", range(20))
def test_a_sliding_window_over_repeated_words_adds_just_its_new_message(seed):
    rng, log = random.Random(seed), fingerprints("aA")
    for _ in range(60):
        asked, reply = fingerprints(rng.choice("yn") + rng.choice("YN"))
        window = [*log[-rng.randint(1, 30) :], asked]
        assert match(log, window, results_may_differ=True) == (len(window) - 1, len(log))
        log += [asked, reply]


def test_matching_grows_with_the_history_even_when_all_messages_are_alike():
    class Counted(list):
        reads = 0

        def __getitem__(self, index):
            Counted.reads += 1
            return super().__getitem__(index)

    match(Counted(fingerprints("x" + "yY" * 2000)), fingerprints("yY" * 1000 + "zZz"), results_may_differ=True)
    assert Counted.reads < 40 * 2000


def fingerprint(message):
    return fingerprint_of(parse(json.dumps(message)))


def test_a_fingerprint_ignores_form_and_notices_words():
    said = fingerprint(assistant("It is **3.5** km.\n"))
    assert said == fingerprint(assistant([{"type": "text", "text": "It is 3.5 km."}]) | {"reasoning_content": "Hm"})
    assert said == fingerprint(assistant("<think>Far?</think>\nIt is 3.5 km."))
    assert len({said, fingerprint(assistant("It is 35 km.")), fingerprint(user("It is 3.5 km."))}) == 3
    assert (
        fingerprint(calling("f", a=1, b=2))
        == fingerprint(calling("f", b=2, a=1) | {"content": ""})
        != fingerprint(calling("f", a=2))
    )
    pictures = [user([{"type": "image_url", "image_url": {"url": f"https://example.com/{n}.png"}}]) for n in "ab"]
    assert fingerprint(pictures[0]) != fingerprint(pictures[1])


@pytest.mark.parametrize("size", [1, 3, 50, 10_000])
def test_a_stream_cut_anywhere_gives_the_message(size):
    calls = calling("a", city="北京")["tool_calls"] + calling("b")["tool_calls"]
    message = assistant("你好 there") | {"reasoning_content": "Let me see", "tool_calls": calls}
    wire = "".join(f": ping\r\ndata: {json.dumps(one, ensure_ascii=False)}\r\n\r\n" for one in chunks(message)).encode()
    reader, reply = EventReader(), Reply()
    for start in range(0, len(wire), size):
        for data in filter(None, reader.feed(wire[start : start + size])):
            reply.add(json.loads(data))
    assert reply.message == message


@pytest.mark.parametrize("index", [{}, {"index": 0}])
def test_calls_that_share_an_index_stay_apart(index):
    calls, reply = calling("a", n=1)["tool_calls"] + calling("a", n=2)["tool_calls"], Reply()
    for call in calls:
        reply.add(chunk({"tool_calls": [call | index]}))
    assert reply.message["tool_calls"] == calls


def released(text, guard, size):
    gate = SentenceGate([guard])
    pieces = (text[start : start + size] for start in range(0, len(text), size))
    out = [gate.release(chars) for piece in pieces if (chars := gate.add(piece))]
    assert "".join(out) + gate.held == text
    return list(filter(None, out))


@pytest.mark.parametrize("size", [1, 2, 5])
def test_only_whole_sentences_that_pass_are_released(size):
    text = "Ask Dr. Lee about 3.5 mg. 好的，请稍等。That is a full refund. Bye now. End"
    assert released(text, Guard("full refund"), size) == ["Ask Dr. Lee about 3.5 mg.", " 好的，请稍等。"]
    assert "".join(released(text, Guard("never said"), size)) == text.removesuffix(" End")
    assert released("It is free. Forever. Yes", Guard(r"free\. forever"), size) == ["It is free."]
