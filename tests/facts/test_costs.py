"""Work grows no faster than the input."""

import json
import time

import pytest

from keepline_service.facts.guards import violations
from keepline_service.facts.passage import Passage
from keepline_service.facts.patterns import custom_mentions
from keepline_service.facts.secrets import blanked
from keepline_service.model import FactRule, Guard, Message, Result
from tests.support.rules import Facts


def timed(work):
    started = time.thread_time()
    outcome = work()
    return time.thread_time() - started, outcome


def test_orders_that_share_a_tracking_number():
    def merged(count):
        facts = Facts()
        for seq in range(1, 2 * count + 1):
            record = json.dumps({"order_id": f"A{100_000 + seq % count}", "tracking_number": "SF1234567890"})
            facts.add(Message("tool", results=(Result("c", record),), seq=seq), [])
        return [fact for fact in facts.active if fact.key == "tracking_number"]

    (few, _), (many, found) = timed(lambda: merged(250)), timed(lambda: merged(2000))
    assert len({fact.subject_value for fact in found}) == len(found) == 2000
    assert many < 20 * few


def test_secrets_are_found_in_a_megabyte_of_digits():
    half = "0123 " * 100_000
    text = f"{half}, 4111 1111 1111 1111, {half}, 11010519491231002X"
    seconds, message = timed(lambda: blanked(Message("user", (text,)), []))
    assert message.prose == f"{half}, {chr(0) * 19}, {half}, {chr(0) * 18}" and seconds < 1.5


def test_keywords_inside_a_long_word():
    rule = FactRule("k", tuple("é" * length for length in range(1, 101)))
    passage = Passage("é" * 100_000 + " 编号éé AB-12")
    seconds, found = timed(lambda: list(custom_mentions(passage, rule)))
    assert [mention.value for mention in found] == ["AB-12"] and seconds < 1.5


@pytest.mark.parametrize(("excused", "blocked"), [(2, False), (150, True)])
def test_a_heavy_guard_excuses_only_what_it_could_afford_to_read(excused, blocked):
    guard = Guard(r"free|\pL{20}!", unless="not")
    draft = Passage("It is not free. " * excused + "So. " * 2000)
    assert bool(violations(draft, guard)) == blocked
