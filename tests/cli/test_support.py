"""The commands for a support team."""

import json

from tests.support import stack
from tests.support.stack import eventually
from tests.support.talk import user


def test_promises_flagged_replies_a_user_and_usage(run, client, name):
    session = client.session(name, user_id=name)
    session.build_context([user("My phone number is 415-555-0977.")])
    session.put_fact("promise", "gift", "A voucher\x1b", due="2020-01-31")
    session.put_fact("promise", "gift", "A call")
    session.check_reply("We have refunded $500.")
    assert name in run("sessions", "+1 4155550977").stdout
    assert "415-555-0977" in run("user", name).stdout
    assert "2020-01-31 overdue" in (shown := run("promises", "--user-id", name).stdout) and "\x1b" not in shown
    (late,) = json.loads(run("promises", "--user-id", name, "--overdue", "--json").stdout)
    assert (late["session_id"], late["due"]) == (name, "2020-01-31")
    session.rewind(0)
    assert "1 (rewound)" in run("flagged", "--session", name).stdout
    assert json.loads(run("flagged", "--session", name, "--action", "review", "--json").stdout)[0]["findings"]
    eventually(lambda: list(client.usage()))
    assert "Total" in run("usage").stdout and json.loads(run("usage", "--json").stdout)[0]["contexts"] > 0


def test_search_retract_and_delete(run, refused, client, name):
    first, second = (client.session(f"{name}-{n}", user_id=name) for n in (1, 2))
    first.append([user("My phone number is 415-555-0978. The kayak leaks.")])
    second.append([user("My order number is 31200466.")])
    assert "The kayak leaks." in run("search", "kayak", "--user-id", name).stdout
    assert json.loads(run("search", "kayak", "--session", second.id, "--json").stdout) == []
    assert "--session or --user-id" in refused("search", "kayak")

    # The phone, which follows the user from the first session, is fact 1 as well.
    assert "31200466" in run("retract", second.id, 1).stdout
    assert "415-555-0978" in [fact.value for fact in second.facts()] and not second.facts(own_only=True)

    assert "--yes" in refused("delete", first.id) and "either" in refused("delete", "--yes")
    assert "erased 1 session" in run("delete", first.id, "--yes").stderr
    assert "nothing was erased" in run("delete", first.id, "--yes").stderr
    assert json.loads(run("delete", "--user-id", name, "-y", "--json").stdout) == {"deleted_sessions": 1}


def test_the_first_key_says_where_the_earlier_sessions_are(run, database):
    def make_key(tenant):
        return run("keys", "create", "--tenant", tenant, KEEPLINE_DATABASE_URL=database)

    assert not make_key("nothing-stored").stderr
    stack.sql(database, "INSERT INTO keepline.sessions (tenant, id, settings) VALUES ('default', 'early', '{}')")
    made = make_key("acme")
    assert made.stdout.count("\n") == 1 and "keepline keys create --tenant default" in made.stderr
    assert not make_key("default").stderr and not make_key("rival").stderr
