"""A large tool result is read only as far as a context needs, and is still whole, counted and found."""

import json

from tests.support import providers
from tests.support.providers import text_of
from tests.support.talk import call, result, user

ROWS = [{"sku": f"SK{n:06}", "note": "in stock, aisle four"} for n in range(5000)]


def test_it_is_cut_in_a_small_context_and_counted_exactly_in_one_that_holds_it(client, name):
    text = json.dumps({"rows": ROWS})
    session = client.session(name, max_input_tokens=4000)
    small = session.build_context([user("List the shelves."), call("c"), result("c", text)])
    assert providers.count(small.body) <= small.input_tokens <= 4000 and "fetch seq 3" in text_of(small.body)

    *_, stored = session.messages()
    assert stored.to_dict()["content"] == text and 0.95 < stored.tokens / providers.tokens(text) < 1.05
    large = session.build_context(max_input_tokens=400_000)
    assert large.messages[-1]["content"] == text
    assert providers.count(large.body) <= large.input_tokens < providers.count(large.body) + 100


def test_a_field_after_a_long_list_is_a_fact_and_the_list_can_be_searched(client, name):
    session = client.session(name)
    text = json.dumps({"rows": [{"item_id": f"IT{n:06}"} for n in range(3000)], "order_id": "ZX-40417"})
    session.build_context([user("Look it up."), call("c"), result("c", text)])
    assert "ZX-40417" in [fact.value for fact in session.facts()]
    assert [hit.seq for hit in session.search("IT002500")] == [3]
