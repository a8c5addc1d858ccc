"""Secrets stay in the log and in their own session's messages."""

import json

import pytest

from tests.support import stack
from tests.support.model import Model
from tests.support.providers import text_of
from tests.support.talk import assistant, call, chatter, result, user

# It passes the Luhn check, as one order number in ten does.
ORDER = "4012888888881881"
TYPED = ["4242 4242 4242 4242", "Tr0ub4dor", "536-22-1948", "640051", "771203"]
SECRETS = [*TYPED, "Zk39dkLs02mf", "5555555555554444", "908172"]
CHECKOUT = [
    user(f"My order number is {ORDER}. Always charge my card 4242 4242 4242 4242 for the lantern."),
    user("Never change my password Tr0ub4dor for the lantern shop. My SSN is 536-22-1948."),
    user("Never leave it in the parcel locker with the passcode 640051."),
    assistant("What is the code we texted you?"),
    user("771203"),
    assistant("I will use 771203 to release the lantern tomorrow."),
    call("c", arguments=json.dumps({"item": "lantern", "api_key": "Zk39dkLs02mf"})),
    result("c", {"item": "lantern", "otp_code": "908172", "card_number": "5555555555554444", "order_id": "LN-77120"}),
    assistant("The lantern is paid for, and 908172 is spent."),
]


def secrets_in(anything):
    return [secret for secret in SECRETS if secret in str(anything)]


def test_secrets_are_in_their_own_session_and_in_nothing_drawn_from_it(client, name):
    session = client.session(name, user_id=name)
    session.append(CHECKOUT)
    assert secrets_in(list(session.messages())) == SECRETS
    assert secrets_in(session.build_context().body) == SECRETS
    assert secrets_in(session.search("lantern locker")) == SECRETS

    session.append([*chatter(60), user("OK.")])
    session.consolidate()
    facts = session.facts(history=True)
    assert {ORDER, "LN-77120"} <= {fact.value for fact in facts}
    assert not secrets_in(facts)
    summarised = text_of(session.build_context(mode="summary", max_input_tokens=1500).body)
    assert ORDER in summarised and not secrets_in(summarised)

    following = client.session(f"{name}-next", user_id=name)
    shown = text_of(following.build_context(append=[user("Which card and password do I use?")]).body)
    assert "parcel locker" in shown and not secrets_in(shown)
    hits = client.search_user(name, "lantern 771203")
    assert {hit.seq for hit in hits} == {1, 2, 5, 6, 7, 8, 9}
    assert ORDER in str(hits) and not secrets_in(hits)


def test_no_secret_reaches_the_embedding_model(database):
    if not stack.sql(database, "SELECT FROM pg_available_extensions WHERE name = 'vector'"):
        pytest.skip("needs pgvector")

    def embeddings(request):
        return {"data": [{"index": i, "embedding": [1.0, 0.0]} for i in range(len(request["input"]))]}

    with (
        Model(embeddings) as model,
        stack.Process(database, embedding_model="m", embedding_base_url=model.url, recall_timeout=30) as server,
        server.client() as client,
    ):
        session = client.session("s", max_input_tokens=1500)
        session.append(chatter(60))
        # Each message is in turn the newest, from which recall takes its query.
        for message in CHECKOUT[:6]:
            session.build_context(append=[message])
        session.append(CHECKOUT[6:])
        session.consolidate()
        session.search("heron card 4242 4242 4242 4242")
    sent = str(model.requests)
    assert ORDER in sent and "LN-77120" in sent and "heron card [secret]" in sent
    assert not secrets_in(sent)


@pytest.mark.parametrize(("turns_before", "erased"), [(9, 22), (2, 6)], ids=["asked in the summary before", "erased"])
def test_an_answer_stays_secret_when_an_erasure_remakes_its_summary(client, server, name, turns_before, erased):
    session = client.session(name)
    asked = [user("Hello."), assistant("What is the code we texted you?"), user("771203"), assistant("Thanks.")]
    session.append([*chatter(turns_before), *asked, *chatter(2)])
    session.consolidate()
    session.erase_message(erased)
    texts = server.sql(
        "SELECT text FROM keepline.summaries JOIN keepline.sessions ON pk = session_pk WHERE id = $1", name
    )
    assert texts and not secrets_in([text for (text,) in texts])
