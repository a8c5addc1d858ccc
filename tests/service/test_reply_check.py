"""Whether a payout still stands, over a long log and over a user's sessions."""

import pytest

from tests.support.talk import assistant, call, chatter, result, user

DRAFT = "I will refund $189."


def staff(text):
    return assistant(text, author="operator")


GRANT = [user("The lamp came broken."), staff("We will refund you $189 by Friday.")]
CANCELLATIONS = {
    "by staff": [staff("The $189 refund is cancelled.")],
    "with no amount": [staff("Sorry, the refund has been withdrawn.")],
    "in Chinese": [staff("189元不再退款")],
    "by a tool": [call("c", name="get_refund"), result("c", {"status": "voided"})],
}
cancellations = pytest.mark.parametrize("cancellation", CANCELLATIONS.values(), ids=CANCELLATIONS)


def action(session, draft=DRAFT):
    return session.check_reply(draft).action


def bury(session, messages):
    """A build drops old messages from memory, so that the check has to read them back."""
    session.build_context([*messages, *chatter(50), user("Hello?")], max_input_tokens=1000)


@cancellations
def test_a_cancellation_is_found_however_long_ago_it_was(client, name, cancellation):
    session = client.session(name)
    asking = [user("Where is my $189 refund?")] * 20
    bury(session, GRANT)
    assert action(session) == "allow"
    bury(session, [*cancellation, *asking])
    assert action(session) == "review"
    bury(session, GRANT)
    assert action(session) == "allow"


@cancellations
@pytest.mark.parametrize("where", [0, 1], ids=["in the same session", "in another"])
def test_a_cancellation_holds_in_all_of_the_users_sessions(client, name, cancellation, where):
    sessions = [client.session(f"{name}-{n}", user_id=name) for n in range(3)]
    sessions[0].append(GRANT)
    assert [action(session) for session in sessions] == ["allow"] * 3
    sessions[where].append([user("Any news?"), *cancellation])
    assert [action(session) for session in sessions] == ["review"] * 3
    sessions[2].append([staff("I have approved a refund of $189.")])
    assert action(sessions[2]) == "allow"


def test_another_users_cancellation_withdraws_nothing(client, name):
    session = client.session(name, user_id=name)
    session.append(GRANT)
    client.session(f"{name}-2", user_id=f"{name}-2").append(CANCELLATIONS["by staff"])
    assert action(session) == "allow"


def test_a_rewound_cancellation_is_undone(client, name):
    session = client.session(name)
    session.append([*GRANT, *CANCELLATIONS["by staff"]])
    assert "cancelled" in session.check_reply(DRAFT).findings[0].reason
    session.rewind(len(GRANT))
    assert action(session) == "allow"


def test_a_retracted_promise_backs_nothing_though_its_message_remains(client, name):
    session = client.session(name)
    session.append(GRANT)
    session.retract_fact(next(fact.id for fact in session.facts() if fact.kind == "promise"))
    assert action(session) == "review"


def test_an_operators_fact_takes_its_turn_in_the_log(client, name):
    session = client.session(name)
    session.put_fact("promise", "approved_refund", "$189")
    assert action(session) == "allow"
    session.append(CANCELLATIONS["by staff"])
    assert action(session) == "review"
    again = session.put_fact("promise", "refund", "$189, approved on appeal")
    assert action(session) == "allow"
    session.put_fact("promise", "refund", "$150", supersedes=again.id)
    assert (action(session), action(session, "I will refund $150.")) == ("review", "allow")


def test_a_promise_that_was_kept_backs_the_report(client, name):
    first, second = (client.session(f"{name}-{n}", user_id=name) for n in range(2))
    first.append([*GRANT, user("The $189 refund has arrived, thanks.")])
    assert action(first, "We have refunded $189.") == action(second, "We have refunded $189.") == "allow"


@pytest.mark.slow
def test_a_grant_lapses_when_too_much_has_followed_to_read(client, name):
    session = client.session(name)
    bury(session, [*GRANT, call("c"), result("c", "in stock " * 1_000_000)])
    assert action(session) == "review"


@pytest.mark.parametrize(
    "ending",
    [
        staff("The refund is cancelled. We will send you a new lamp instead."),
        staff("Correction: we will refund you $150 by Friday."),
        user("Forget the refund, I'll keep the lamp."),
    ],
    ids=["exchanged", "corrected", "turned down"],
)
def test_a_promise_that_has_ended_backs_nothing_here_or_next(client, name, ending):
    first, second = (client.session(f"{name}-{n}", user_id=name) for n in range(2))
    first.append([*GRANT, ending])
    assert action(first) == action(second) == "review"


def test_stored_reasoning_backs_nothing_here_or_next(client, name):
    first, second = (client.session(f"{name}-{n}", user_id=name) for n in range(2))
    first.append([user("The lamp came broken."), staff("<think>We will refund you $189. No.</think>Let me see.")])
    assert action(first) == action(second) == "review"
