"""A chaos run that passes means something only if its checks can fail."""

import pytest

from tests.chaos import checks

A, B = {"role": "user", "content": "My order is 1001."}, {"role": "assistant", "content": "It left today."}
TOOL = {"name": "find", "description": "Finds."}
BODY = {"messages": [A, B], "tools": [{"type": "function", "function": TOOL}]}


@pytest.mark.parametrize(
    ("log", "acknowledged", "complaint"),
    [
        ([(1, A)], [(1, [A, B])], "lost"),
        ([(1, B), (2, A)], [(1, [A, B])], "changed"),
        ([(1, A), (3, B)], [(1, [A]), (3, [B])], "gap"),
        ([(1, A), (2, A)], [(2, [A])], "doubled"),
        ([(1, A), (2, B)], [(1, [A]), (1, [A])], "same seq"),
    ],
)
def test_a_damaged_log_is_noticed(log, acknowledged, complaint):
    with pytest.raises(AssertionError, match=complaint):
        checks.log_is_as_acknowledged(log, acknowledged)


@pytest.mark.parametrize(
    ("body", "reported", "required", "complaint"),
    [
        (BODY, 101, [], "budget 100"),
        (BODY, 10, [], "reported 10,"),
        (BODY, 50, ["No coupons."], "missing 'No coupons"),
        ({"messages": [A]}, 50, [], "tool schema"),
    ],
)
def test_a_bad_context_is_noticed(body, reported, required, complaint):
    with pytest.raises(AssertionError, match=complaint):
        checks.context_fits(body, reported, 100, required, TOOL)


@pytest.mark.parametrize("fact", [(1, "My order is 1002."), (2, "My order"), (3, "My order"), (1, "")])
def test_an_unproven_quote_is_noticed(fact):
    with pytest.raises(AssertionError, match="is not in"):
        checks.quotes_are_in_their_messages([fact], [(1, A), (2, B)])
