"""The pages that look across sessions."""

import httpx
import pytest

from keepline_service.memory.access import create_key
from tests.support.stack import eventually
from tests.web.keys import on_database
from tests.web.reading import Page
from tests.web.story import HOSTILE, assistant, user

UNBACKED = "We have refunded $500."


@pytest.fixture
def tenant(keyed, name):
    """Makes a tenant of its own, and gives its client and a reader of its pages."""
    with httpx.Client(base_url=keyed.http, trust_env=False) as http:

        def tenant(suffix=""):
            key = on_database(keyed.url, create_key, name + suffix, "")
            headers = {"Authorization": f"Bearer {key}"}
            return keyed.client(key), lambda path, **query: Page(http.get(path, params=query or None, headers=headers))

        yield tenant


def test_an_order_number_or_a_phone_finds_the_conversation_and_the_fact(client, page, name):
    client.session(name).append([user("My order number is 20240599123. My phone number is 415-555-0134.")])
    for typed, stored in [("20240599123", "20240599123"), ("+1 (415) 555 0134", "415-555-0134")]:
        found = page("/", q=typed)
        assert f"/session?id={name}" in found.links() and stored in found.marks
    for typed in ("4155550134", "5550", "+14155550134"):
        facts = page("/facts", id=name, q=typed).text
        assert "415-555-0134" in facts and "20240599123" not in facts
    assert "No fact matches" in page("/facts", id=name, q="%").text


def test_flagged_replies_are_listed_for_the_tenant_and_a_rewound_one_has_no_link(tenant):
    client, page = tenant()
    with client:
        for session_id in ("kept", "undone"):
            session = client.session(session_id)
            session.append([user("Where is my money?")])
            session.check_reply(UNBACKED)
        session.rewind(0)
        session.append([user("Something else")])
    listed = page("/flagged")
    assert listed.links("/session?") == ["/session?id=undone", "/session?id=kept"]
    assert listed.links("/transcript?") == ["/transcript?id=kept&turn=1"] and listed.text.count("was rewound") == 1
    assert "was rewound" in page("/flagged", id="undone").text
    assert not page("/flagged", action="block").links("/session?")


def test_promises_and_a_users_facts_run_over_several_pages(tenant):
    client, page = tenant()
    with client:
        session = client.session("many", user_id="ada")
        for n in range(52):
            session.put_fact("promise", "gift", f"Gift {n}", due="2020-01-31" if n == 51 else None)
    for path, numbers in [("/promises", [52, *range(1, 52)]), ("/user", range(1, 53))]:
        first = page(path, user="ada")
        second = page(first.step("next"))
        assert first.links("/fact?") + second.links("/fact?") == [f"/fact?id=many&fact={n}" for n in numbers]
        assert second.step("next") is None
    overdue = page("/promises", due="overdue")
    assert "2020-01-31 overdue" in overdue.text and len(overdue.links("/fact?")) == 1


def test_they_show_text_as_text_and_nothing_of_another_tenant_or_an_erased_user(tenant):
    (client, page), (stranger, strangers_page) = tenant(), tenant("-rival")
    targets = ["/?q=90817263", "/promises", "/flagged", "/user?user=eve", "/user?user=eve&show=everything"]
    with client, stranger:
        session = client.session(f"walrus {HOSTILE}", user_id="eve")
        context = session.build_context([user("My order number is 90817263."), assistant("One moment.")])
        session.put_fact("promise", "gift", f"A walrus {HOSTILE}")
        session.check_reply(f"{UNBACKED} A walrus {HOSTILE}")
        eventually(lambda: f"Sent in contexts{context.input_tokens}1 context" in page("/usage").text)
        assert "No context has been built" in strangers_page("/usage").text
        for target in targets:
            shown = page(target)
            assert f"walrus {HOSTILE}" in shown.text and not {"script", "img"} & {tag for tag, _ in shown.tags}, target
            assert "walrus" not in strangers_page(target).text, target
        client.delete_user("eve")
    assert not [target for target in [*targets, "/usage"] if "walrus" in page(target).text]
