import json
import time

import jmespath
import pytest

from keepline_service.context.projection import project, validate_projection

ORDERS = json.dumps([{"id": n, "tags": ["a", "b"], "note": "late " * (n % 5)} for n in range(300)])
DOUBLED = "|".join(["[@,@]"] * 40)


@pytest.mark.parametrize(
    "expression",
    [
        DOUBLED,
        "|".join(["[@,@][]"] * 40),
        "|".join(["{a: @, b: @}"] * 40),
        f"({DOUBLED}) == ({DOUBLED})",
        f"length(to_string({DOUBLED}))",
        f"contains([{DOUBLED}], {DOUBLED})",
        "|".join(["to_string([@])"] * 40),
        "|".join(["[join(to_string(@), [*].to_string(@))]"] * 6),
        "length(join(to_string(@), [].tags[]))",
        "|".join(["map(&[@,@], @)"] * 40),
        "map(&'" + "x" * 3000 + "', @)",
        "[@,@,@,@,@,@,@,@]",
    ],
    ids=lambda expression: expression[:30],
)
def test_a_projection_that_blows_up_leaves_the_result_as_it_was(expression):
    started = time.thread_time()
    assert project(ORDERS, expression, 1) is ORDERS
    assert time.thread_time() - started < 1


def test_a_long_number_is_not_written_many_times():
    text = "0." + "1" * 10_000
    assert project(text, "|".join(["[@,@]"] * 10), 1) is text


@pytest.mark.parametrize(
    "expression",
    [
        "[*].{order_number: id, labels: join(', ', tags), has_note: length(note) > `0`}",
        "reverse(sort_by([?contains(note, 'late') && id > `7`], &id))[:5].id",
        "[].tags[] | [length(@), max(@)]",
        "[length(@), max_by(@, &id).id, sum([].id), [?tags == ['a', 'b']] | length(@)]",
    ],
)
def test_an_ordinary_projection_gives_what_jmespath_gives(expression):
    validate_projection(expression)
    assert json.loads(project(ORDERS, expression, 1))["result"] == jmespath.search(expression, json.loads(ORDERS))
