"""`keepline eval-extractor`, against a scripted model."""

import json
import re

import pytest

from keepline_service.cli.evaluation.scoring import conversations
from keepline_service.facts.types import fact_types
from tests.support import stack
from tests.support.model import Model, claim, completion, extraction, known, prompt


def patchy(request):
    """Handles the move well, the withdrawn refund badly, the repair not at all, and finds nothing elsewhere."""
    first = prompt(request)["messages"][0]
    seq, text = first["seq"], first["text"]
    if "Porto" in text:
        return extraction(claim(seq, "Porto", type="home"), claim(seq, "Lisbon", type="home"))
    if "swap" in text:
        return extraction(claim(seq, "swap them", type="commitment", cancelled=known(request, "$64")))
    if "espresso" in text:
        return extraction(claim(seq, "an espresso", type="preference", replaced=["F1", "F2"]))
    return completion("{", "length") if "师傅" in text else extraction()


def evaluate(script, *options):
    with Model(script) as model:
        return stack.keepline("eval-extractor", *options, extractor_model="m", extractor_base_url=model.url)


@pytest.mark.slow
def test_it_scores_what_the_checks_and_the_merge_leave():
    report = json.loads(evaluate(patchy, "--json").stdout)
    total = report["total"]
    assert (total["found"], total["corrections"]) == ({"right": 2, "of": 21}, {"right": 2, "of": 8})
    assert total["refused"] == {"unproven_quote": 1, "promise_by_user": 1}
    assert (total["proposed"], total["wrong"], total["bad_replies"]) == (4, 1, 1)
    assert report["usage"] == {"calls": 12, "input_tokens": 120, "output_tokens": 60}
    assert "ended “I'm allergic to sesame”" in report["conversations"]["diet"]["problems"]
    assert re.search(r"Facts found +2 of 21", evaluate(patchy).stdout)


@pytest.mark.slow
def test_a_missing_or_failing_extractor_is_an_error_and_no_score():
    unset, failing = stack.keepline("eval-extractor"), evaluate(lambda request: (401, {}))
    assert unset.returncode == 1 and "KEEPLINE_EXTRACTOR_MODEL" in unset.stderr
    assert failing.returncode == 1 and "check the API key" in failing.stderr and not failing.stdout


def test_every_expected_fact_has_a_type_and_can_be_found_in_its_conversation():
    for conversation in conversations().values():
        text = " ".join(said for _, said in conversation.messages)
        assert all(re.search(label.value, text, re.IGNORECASE) for label in conversation.expected)
        labels = conversation.expected + conversation.forbidden
        assert {key for label in labels for key in label.types} <= set(fact_types().by_key)
