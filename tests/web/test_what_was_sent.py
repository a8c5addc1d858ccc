"""The inspector shows each recorded context as it was sent, or says why it cannot."""

import random
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from keepline.v1.memory_pb2 import Omission
from tests.service.test_erasure import dump, mentions
from tests.support.stack import eventually
from tests.support.talk import TOOLS, assistant, awkward, call, chatter, result, user
from tests.web.reading import Page
from tests.web.replaying import addresses, is_shown_exactly, replay

PROFILES = ["openai", "openai-responses", "anthropic", "gemini", "deepseek", "mistral"]
PARTS = "SELECT data FROM keepline.build_parts p JOIN keepline.sessions s ON s.pk = p.session_pk WHERE s.id = $1"
ERASED = "later erased, rewound or deleted"


def agent_run(city, steps):
    messages = [user(f"Find me a ferry to {city}. I'm allergic to sesame. My booking number is FB-{4410 + steps}7.")]
    for step in range(steps):
        sailings = [{"sailing": f"{city} {step}-{n}", "deck": "open and heated", "fare": 30 + n} for n in range(12)]
        messages += [call(f"c{step}", arguments=f'{{"port": "{city}", "day": {step}}}'), result(f"c{step}", sailings)]
        if step % 3 == 2:
            messages += [assistant("I will email you the timetable today."), user("我之前说的 ferry 是去哪里的？")]
    return [*messages, assistant("That is all of them.")]


def marks(http, address):
    """For each message on the page, its role and its marks, such as "tool shortened #3"."""
    html = http.get("/context", params=address).text
    found = re.findall(
        r'class="message sent">.*?class="role (\w+)".*?class="origins small">(.*?)</article>', html, re.S
    )
    return [" ".join([role, *re.sub("<[^>]+>", " ", origins).split()]) for role, origins in found]


def test_every_build_of_a_users_agent_runs_is_shown_as_it_was_returned(server, client, http, name):
    played = []
    for number, (city, profile) in enumerate([("Turku", "openai"), ("Visby", "anthropic"), ("Tallinn", "mistral")]):
        settings = {"system": "Sell tickets.", "tools": TOOLS, "profile": profile, "max_input_tokens": 1300}
        session = client.session(f"{name}-{number}", user_id=name, **settings)
        session.append([{"role": "system", "content": "Quote fares in euros.", "pin": True}, *chatter(8)])
        session.consolidate()
        contexts = replay(session, agent_run(city, 7), documents=[{"id": "faq", "text": "Dogs travel free."}])
        contexts.append(session.build_context([user("Which ferry did I ask about first?")]))
        contexts.append(session.build_context(system="Audit the sale.", tools=TOOLS[:1], max_input_tokens=900))
        played.append((session, contexts))
    for session, _ in played:
        client.session(session.id, system="Changed since.", tools=[], max_input_tokens=5000, unpin=[1])
        session.append([user("I'm not allergic to sesame any more.")])

    everything = [context for _, contexts in played for context in contexts]
    for words in ("earlier session", " summary: ", " call lookup ", "Dogs travel free", "Quote fares"):
        assert any(words in str(context.body) for context in everything), words
    for session, contexts in played:
        for address, context in zip(addresses(server, session, len(contexts)), contexts, strict=True):
            assert is_shown_exactly(http, address, context), address
        assert sum(b"Sell tickets." in data for (data,) in server.sql(PARTS, session.id)) == 1


@pytest.mark.parametrize("profile", PROFILES)
def test_awkward_conversations_are_written_again_and_every_message_is_marked(server, client, http, name, profile):
    session = client.session(name, profile=profile, tools=TOOLS, max_input_tokens=4000, max_tool_result_tokens=200)
    messages = awkward(random.Random(profile), 36)
    contexts = [session.build_context(messages[at : at + 9]) for at in range(0, len(messages), 9)]
    cuts = 0
    for address, context in zip(addresses(server, session, len(contexts)), contexts, strict=True):
        assert http.get("/context", params=address | {"view": "json"}).json() == context.body
        marked = " ".join(re.findall(r"shortened((?: #\d+)+)", " ".join(marks(http, address)))).split()
        notes = [note for note in context.report.omissions if note.effect == Omission.EFFECT_SHORTENED]
        assert {f"#{seq}" for note in notes for seq in note.seqs or [note.first_seq]} <= set(marked)
        cuts += len(notes)
    assert cuts


def test_reasoning_that_was_left_out_stays_out(server, client, http, name):
    session = client.session(name, profile="anthropic")
    thought = [{"type": "thinking", "thinking": "Hm", "signature": "signed"}, {"type": "text", "text": "Hi"}]
    contexts = [session.build_context([user("Hello")]), session.build_context([assistant(thought), user("Well")])]
    contexts.append(session.build_context(system="Another prompt."))
    assert ["signed" in str(context.body) for context in contexts] == [False, True, False]
    found = addresses(server, session, 3)
    assert all(map(is_shown_exactly, [http] * 3, found, contexts))
    assert [marks(http, address)[2] for address in found[1:]] == ["assistant whole #2", "assistant shortened #2"]
    assert "2 contexts were built at this point" in Page(http.get("/context", params=found[1])).text


@pytest.mark.parametrize(
    ("profile", "results"),
    [
        ("openai", ["tool shortened #3", "tool whole #4", "tool stand in", "user whole #5"]),
        ("anthropic", ["user shortened #3 stand in whole #4 #5"]),
        ("mistral", ["tool shortened #3", "tool whole #4", "tool stand in", "assistant stand in", "user whole #5"]),
    ],
)
def test_each_message_says_how_it_was_sent(server, client, http, page, name, profile, results):
    session = client.session(name, profile=profile, max_tool_result_tokens=100)
    long = "Deck plans and fares. " * 200
    session.build_context([user("Fares?"), call("a", "b", "c"), result("a", long), result("b", "None"), user("Well?")])
    (address,) = addresses(server, session, 1)
    assert marks(http, address) == ["system pinned", "user whole #1", "assistant whole #2", *results]
    assert page("/transcript", id=name).text.count("shortened at turn 2") == 1


def test_a_recalled_message_is_shown_in_the_words_that_were_sent(server, client, http, page, name):
    client.session(f"{name}-old", user_id=name).append([user("The harpsichord tuner comes from Bergen.")])
    session = client.session(name, user_id=name, max_input_tokens=900)
    padding = "The hall has wide stairs and tall windows. " * 60
    session.append([user("Tell me more."), assistant(f"{padding}The harpsichord is in room nine."), *chatter(30)])
    context = session.build_context([user("What did we say earlier about the harpsichord?")])
    (address,) = addresses(server, session, 1)
    shown = page("/context", **address)
    assert is_shown_exactly(http, address, context)
    assert any("room nine" in mark for mark in shown.marks) and any("Bergen" in mark for mark in shown.marks)
    assert f"/transcript?id={name}-old&start=1#m1" in shown.links()
    assert re.search(r"recalled (#\d+ )*#2 ", " ".join(marks(http, address)))
    sent = {int(seq) for seq in re.findall(r"(?<!-old )#(\d+)", " ".join(marks(http, address)))}
    left_out = [o for o in context.report.omissions if o.effect == Omission.EFFECT_LEFT_OUT]
    assert left_out and not [seq for seq in sent for o in left_out if o.first_seq <= seq <= o.last_seq]


def test_a_context_keeps_the_version_of_the_template_that_it_had(server, client, page, name):
    client.template(name, system="Refunds take a week.")
    session = client.session(name, template=name)
    session.build_context([user("How long?")])
    client.template(name, system="Refunds take a day.")
    text = page("/context", **addresses(server, session, 1)[0]).text
    assert f"Template {name} · version 1" in text and "take a week" in text and "take a day" not in text


def test_a_long_context_is_paged(server, client, http, name):
    session = client.session(name, max_input_tokens=20_000)
    session.build_context([*chatter(110), user("And?")])
    (address,) = addresses(server, session, 1)
    shown = marks(http, address) + marks(http, address | {"skip": 200})
    assert [mark.partition(" ")[2] for mark in shown[1:]] == [f"whole #{seq}" for seq in range(1, 222)]


REMOVALS = {
    "erase": lambda session: session.erase_message(3),
    "rewind": lambda session: session.rewind(2),
    "delete": lambda session: session.delete(),
}


def two_sessions(client, name):
    """The second quotes the first's third message. Returns them, and the word that only that message has."""
    word = "".join(random.choices("bcdfghklmnprstvz", k=12))
    first, second = (client.session(f"{name}-{n}", user_id=name) for n in (1, 2))
    first.build_context([user("I'm allergic to sesame.")])
    first.append([assistant("Noted.")])
    second.build_context([user("Hello")])
    first.build_context([user(f"Never leave my parcels with the {word}.")])
    first.put_fact("entity", "door", word, quote=word, origin_seq=3)
    first.build_context()
    assert word in str(second.build_context([assistant("Hi"), user("Where do my parcels go?")]).body)
    return first, second, word


@pytest.mark.parametrize("removal", REMOVALS)
def test_removed_words_leave_every_record_and_the_page_says_so(server, client, http, page, name, removal):
    first, second, word = two_sessions(client, name)
    own, (_, after) = addresses(server, first, 3), addresses(server, second, 2)
    assert word in page("/context", **after).text and word in page("/context", **own[2]).text

    REMOVALS[removal](first)
    assert not mentions(dump(server), word)
    assert ERASED in page("/context", **after).text
    assert ERASED in Page(http.get("/context", params=after | {"view": "json"}), 404).text
    if removal == "erase":
        assert ERASED in page("/context", **own[1]).text
    if removal != "delete":
        assert "sesame" in page("/context", **own[0]).text


def test_a_rewind_spares_the_records_from_before_the_rewound_words(server, client, http, name):
    first, second = (client.session(f"{name}-{n}", user_id=name) for n in (1, 2))
    first.append([user("I'm allergic to sesame.")])
    context = second.build_context([user("Hello")])
    (address,) = addresses(server, second, 1)
    first.append([assistant("Noted.")])
    first.rewind(1)
    assert "sesame" in str(context.body) and is_shown_exactly(http, address, context)


def test_later_words_on_a_recalled_message_go_with_their_session(server, client, page, name):
    first, second = (client.session(f"{name}-{n}", user_id=name, max_input_tokens=900) for n in (1, 2))
    first.append([user("The spare key is under the gnome."), *chatter(30)])
    old = first.put_fact("preference", "key", "gnome", quote="under the gnome", origin_seq=1)
    second.put_fact("entity", "key", "inside the bandicoot", supersedes=old, scope="session")
    context = first.build_context([user("What did I say earlier about the spare key?")])
    (address,) = addresses(server, first, 1)
    assert "later: «inside the bandicoot»" in str(context.body)
    second.delete()
    assert ERASED in page("/context", **address).text
    assert not [data for (data,) in server.sql(PARTS, first.id) if b"bandicoot" in data]


def test_a_record_that_arrives_during_or_after_a_removal_keeps_none_of_the_words(server, client, name):
    def play(number):
        first, second, word = two_sessions(client, f"{name}-{number}")
        list(REMOVALS.values())[number % len(REMOVALS)](first)
        addresses(server, second, 2)
        return word

    with ThreadPoolExecutor(6) as threads:
        words = list(threads.map(play, range(12)))
    left = dump(server)
    assert not [word for word in words if mentions(left, word)]


def test_a_context_that_would_come_out_differently_is_not_shown(server, client, page, name):
    session = client.session(name)
    session.build_context([user("As it was.")])
    (address,) = addresses(server, session, 1)
    rewrite = """UPDATE keepline.messages SET body = replace(body, 'was', 'is')
                 WHERE session_pk = (SELECT pk FROM keepline.sessions WHERE id = $1)"""
    server.sql(rewrite, name)
    text = page("/context", **address).text
    assert "would not write them exactly" in text and "As it is" not in text


def test_the_worker_deletes_old_records_and_the_parts_that_only_they_used(server, client, name):
    session = client.session(name, system="Shared prompt.")
    session.build_context([user("One")], documents=[{"id": "d", "text": "An old document."}])
    session.build_context([assistant("Yes"), user("Two")])
    old, recent = addresses(server, session, 2)
    age = "UPDATE keepline.builds SET built_at = now() - $2 * interval '1 day' WHERE id = $1"
    server.sql(age, recent["build"], 29)
    server.sql(age, old["build"], 31)
    eventually(lambda: addresses(server, session, 0) == [recent])
    parts = b"".join(data for (data,) in server.sql(PARTS, name))
    assert b"Shared prompt." in parts and b"An old document." not in parts
