"""Whatever the text, the rules and the reply check return, soon, and quote it exactly."""

import json
import time

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from keepline_service.facts.key_sentences import summarise
from keepline_service.facts.reply import Evidence, check, needles
from keepline_service.facts.rules import MAX_PROPOSALS
from keepline_service.model import FactRule, Guard, Message, Result
from keepline_service.text import codes, compact
from tests.support.rules import propose

PIECES = [
    *("order ", "订单号", "tracking ", "是", "不是", ", not ", "my name is ", "我叫王", "Ann ", "vin "),
    *("I want ", "we will refund ", "已为您退款", "千万不要放", "地址是京市中路", "ending in ", "ABCDEF"),
    *("20240518001", "ＳＦ１２９３８", "138 1234 5678", "+44 ", "(415)", "a@b.co", "4,999", "八折", "五千"),
    *('"order_id": ', '"status": "lost"', '"refund": ', "\\u0000", "\\ud800"),
    *'{}[]":\\\0\ud800İß²٣😀.。， \n-0$元%',
]
TEXTS = st.lists(st.sampled_from([*PIECES, "x" * 290]), max_size=25).map("".join)
RECORDS = st.recursive(
    TEXTS | st.integers(),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["order_id", "status", "refund", "amount", "AB1234"]), inner)
    ),
    max_leaves=6,
)
CUSTOM = [FactRule("vin", ("vin",), r"(?s)F.{1,9}"), FactRule("note", ("元",), r".0", kind="preference")]
GUARDS = [Guard(r"\d 元|Ｆ.", when="order", unless="不是"), Guard(r"(?s).")]
FUZZ = settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))


def exercise(text):
    """Runs everything on `text` in every role, and checks what holds for any input."""
    messages = [
        Message("user", (text,)),
        Message("assistant", (text,)),
        Message("tool", results=(Result("c", text),)),
    ]
    for message in messages:
        for custom in ((), CUSTOM):
            proposals = propose(message, messages, custom)
            assert len(proposals) <= MAX_PROPOSALS
            for fact in proposals:
                assert fact.value.strip() and fact.quote in text and len(fact.quote) <= 300
                assert b"\0" not in (fact.key + fact.value + fact.quote + fact.subject.text + fact.corrects).encode()
                if "\\" not in fact.quote:
                    assert all(compact(code) in compact(fact.quote) for code in codes(fact.value))
    summary = summarise(messages)
    assert len(summary) <= 300 and b"\0" not in summary.encode() and "\n" not in summary
    assert all(needles(text))
    for finding in check(text, GUARDS, Evidence(pins=text, messages=messages, state=text)):
        assert finding.text == text[finding.start : finding.end] != ""


@settings(FUZZ, max_examples=300)
@given(TEXTS)
def test_any_text(text):
    exercise(text)


@settings(FUZZ, max_examples=80)
@given(RECORDS, st.booleans())
def test_any_json(record, escaped):
    exercise(json.dumps(record, ensure_ascii=escaped))


@pytest.mark.parametrize(
    ("start", "unit"),
    [
        ("", "1"),
        ("", "a1-"),
        ("", "a.@"),
        ("", "0123 "),
        ("", "010-65231188,"),
        ("", "tracking SF12345678 order 12345678 "),
        ("", "我们会退款5元，"),
        ("", "I want it, "),
        ("", "we will have the fee reversed and "),
        ("", "已经给您明天会"),
        ("", "!"),
        ("", "["),
        ("", '{"a":'),
        ('{"', '\\"'),
        ('{"a":1', " "),
        ("{", '"order_id":"A123","status":"x","tracking":"B123",'),
    ],
)
def test_a_hostile_megabyte_takes_bounded_time(start, unit):
    text = start + unit * (1_000_000 // len(unit))
    # Neither other processes nor other tests' threads move this clock.
    started = time.thread_time()
    propose(Message("user", (text,)), [])
    propose(Message("assistant", (text,)), [])
    propose(Message("tool", results=(Result("c", text),)), [])
    summarise([Message("user", (text,))])
    assert time.thread_time() - started < 3
