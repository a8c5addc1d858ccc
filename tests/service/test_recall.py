"""Recall and search."""

import random

import pytest

from tests.support import stack
from tests.support.model import Model, completion
from tests.support.providers import text_of
from tests.support.stack import eventually
from tests.support.talk import TOOLS, WORDS, assistant, call, chatter, result, user


def buried(client, name, *messages, **settings):
    session = client.session(name, max_input_tokens=1500, **settings)
    session.append([*chatter(40), *messages, *chatter(80, 40)])
    session.build_context()
    return session


def ask(session, question):
    return session.build_context(append=[user(question)])


@pytest.mark.parametrize(
    ("said", "question"),
    [
        ("My sister bought a lighthouse.", "Who buys lighthouses?"),
        ("那家店叫聚宝源，在牛街北口。", "聚宝源在哪里？"),
        ("犬の名前はポチです。", "犬の名前は何でしたか?"),
        ("แมวของฉันชื่อมะลิ", "แมวชื่ออะไร?"),
        ("La reunión será en Málaga.", "¿Donde era la reunion?"),
        ("Meine Hunde heißen Fritz und Bello.", "Wie heißt mein Hund"),
        ("부산에서는 해운대 숙소에 묵었어요.", "부산 숙소"),
        ("Parcel SF-1293 sat behind the shed.", "Please chase sf1293 for me."),
    ],
)
def test_the_original_words_come_back_with_turn_speaker_and_date(client, name, said, question):
    session = buried(client, name, user(said, name="Ada", created_at="2023-05-08T10:00:00Z"), assistant("I see."))
    context = ask(session, question)
    block = context.messages[-2]["content"]
    assert f"2023-05-08:\nturn 41 user Ada: «{said}»" in block and 81 in context.report.recalled_seqs


def test_an_answer_comes_with_its_question_and_a_date_is_enough(client, name):
    dated = {"created_at": "2023-05-08T10:00:00Z"}
    session = buried(client, name, user("Any good dentist nearby?", **dated), assistant("Try Dr Okafor.", **dated))
    assert "Okafor" in text_of(ask(session, "Which dentist was it?").body)
    session.rewind(242)
    assert "Okafor" in text_of(ask(session, "What did we discuss on 8 May 2023?").body)


def test_a_long_message_gives_the_matching_passage(client, name):
    essay = "The committee met again. " * 200 + "The vault code is kept by Ingrid. " + "Then it adjourned. " * 200
    session = buried(client, name, user("Read on"), assistant(essay))
    block = ask(session, "Who keeps the vault code?").messages[-2]["content"]
    assert "kept by Ingrid" in block and block.count("adjourned") < 60


def test_thanks_gets_no_recall_and_recall_does_not_move_the_checkpoint(client, name):
    session = buried(client, name, user("The weather ruined my kite."), assistant("Pity."))
    before = ask(session, "Thanks!")
    session.append([assistant("Welcome.")])
    asked = ask(session, "What did I say about the weather?")
    session.append([assistant("A kite.")])
    after = ask(session, "OK, thanks.")
    assert asked.report.tokens.recall > 700 and not before.report.tokens.recall and not after.report.tokens.recall
    assert after.messages[: len(before.messages)] == before.messages


def test_recall_holds_through_a_tool_loop_on_any_replica(client, replica, name):
    session = buried(client, name, user("The weather ruined my kite."), assistant("Pity."), tools=TOOLS)
    first = ask(session, "What did I say about the weather?")
    for n, handle in enumerate([replica.get_session(name), session, session]):
        context = handle.build_context(append=[call(f"c{n}"), result(f"c{n}", "weather kite")])
        assert context.messages[: len(first.messages)] == first.messages


def test_a_corrected_message_is_marked(client, name):
    session = buried(
        client, name, user("My name is Ada Park."), assistant("Hi."), user("Actually my name is Ada Quill.")
    )
    assert "(since superseded): «My name is Ada Park.»" in text_of(ask(session, "What is my name?").body)


def test_advice_brings_back_the_preference_and_an_overview_spreads_over_the_chat(client, name):
    session = client.session(name, max_input_tokens=3000)
    subjects = ["beekeeping", "mortgages", "kayaks", "violins", "glaciers", "sourdough", "chess", "telescopes"]
    for subject in subjects:
        session.append([user(f"Something on {subject} now."), assistant(f"Much is known of {subject}. " * 150)])
        if subject == "mortgages":
            session.append([user("The hotel on our last trip had a rooftop pool, which was a joy."), assistant("Ah.")])
    session.append(chatter(8))
    for asked, wanted in (
        ("Suggest a hotel for my trip", ["rooftop pool"]),
        ("Give me a summary of what we've discussed", ["on beekeeping now", "on violins now", "on chess now"]),
        ("总结一下我们聊过的内容", ["on beekeeping now", "on violins now", "on chess now"]),
    ):
        text = text_of(session.build_context(append=[user(asked)], trial=True).body)
        assert all(words in text for words in wanted), asked


def test_an_old_value_never_comes_without_its_update(client, name):
    first = [user("I counted 3 tortoises in the garden pond enclosure."), assistant("Nice.")]
    later = [user("There are 5 tortoises by now."), assistant("Busy.")]
    session = buried(client, name, *first, *chatter(30, 200), *later)
    for budget in (500, 700, 1500):
        asked = [user("How many tortoises had I counted in the garden pond enclosure?")]
        text = text_of(session.build_context(append=asked, max_input_tokens=budget, trial=True).body)
        assert "5 tortoises" in text and ("3 tortoises" in text or budget < 1500)


def test_an_unanswered_message_does_not_drown_the_question_after_it(client, name):
    session = buried(client, name, user("The kiln stands in the barn."), assistant("Good."))
    session.append([user(" ".join(message["content"] for message in chatter(12)))])
    assert "in the barn" in text_of(ask(session, "Where is the kiln?").body)


def test_words_that_were_said_many_times_come_back_once(client, name):
    session = buried(client, name, *[user("How is a sleeping bag washed?"), assistant("Gently.")] * 30)
    assert text_of(ask(session, "What did I ask about the sleeping bag?").body).count("bag washed") == 1


def test_a_nudge_leans_on_the_message_before_it(client, name):
    session = buried(client, name, user("The kiln stands in the barn."), assistant("Good."))
    session.append([user("Where is the kiln?")])
    assert "in the barn" in text_of(ask(session, "hello?").body)


def test_a_question_about_the_past_gives_facts_more_room(client, name):
    session = buried(client, name, *(assistant(f"I have refunded ${n}.") for n in range(100, 150)))
    usual = ask(session, "OK.").report.tokens.facts
    session.append([assistant("Fine.")])
    assert ask(session, "你之前答应过什么？").report.tokens.facts > usual + 100


def test_search_sees_every_message_whether_or_not_the_worker_has(client, replica, name):
    session = client.session(name)
    session.append([user("an axolotl"), *chatter(1100)])
    session.consolidate()
    session.append([user("another axolotl")])
    assert {hit.seq for hit in replica.get_session(name).search("axolotls")} == {1, 2202}
    session.rewind(2100)
    session.append([user("a heron")])
    assert [hit.seq for hit in session.search("axolotl heron")] in ([1, 2101], [2101, 1])
    assert not session.search("the")


def embeddings(request):
    """Knows that a puppy is a dog. Model b has the axes the other way round."""
    if "messages" in request:
        return completion("I have a puppy.")
    vectors = [[1.0, 0.0] if "dog" in text or "puppy" in text else [0.0, 1.0] for text in request["input"]]
    vectors = [[*vector[::-1], 0.0] for vector in vectors] if request["model"] == "b" else vectors
    return {"object": "list", "data": [{"index": i, "embedding": vector} for i, vector in enumerate(vectors)]}


@pytest.mark.slow
def test_semantic_recall_hyde_their_fallback_and_a_change_of_model(database):
    if not stack.sql(database, "SELECT FROM pg_available_extensions WHERE name = 'vector'"):
        refused = stack.keepline("worker", url=database, embedding_model="a", embedding_base_url="http://127.0.0.1:1")
        assert "needs the pgvector extension" in refused.stderr
        return

    def recalled(question):
        context = ask(session, question)
        session.rewind(242)
        return 81 in context.report.recalled_seqs, context.report.recall

    with Model(embeddings) as model:
        settings = {"embedding_base_url": model.url, "recall_timeout": 30}
        with stack.Process(database, embedding_model="a", **settings) as server, server.client() as client:
            session = buried(client, "s", user("That puppy barked."), assistant("Sweet."))
            session.consolidate()
            assert recalled("What is my dog called?") == (True, "lexical and semantic")

        model.script = model.hang
        hasty = settings | {"embedding_model": "a", "recall_timeout": 0.1}
        with stack.Process(database, "--no-worker", **hasty) as server, server.client() as client:
            session = client.get_session("s")
            found, note = recalled("What is my dog called?")
            assert not found and "fell back" in note

        model.script = embeddings
        settings |= {"extractor_model": "m", "extractor_base_url": model.url}
        with stack.Process(database, embedding_model="b", **settings) as server, server.client() as client:
            session = client.get_session("s")
            eventually(lambda: len(server.sql("SELECT FROM keepline.vectors WHERE model = 'b'")) == 242)
            assert recalled("What is my dog called?")[0] and not recalled("What pet is mine?")[0]
            client.session("s", recall="hyde")
            assert recalled("What pet is mine?") == (True, "lexical, semantic and HyDE")
            session.delete()
            assert not server.sql("SELECT FROM keepline.vectors")


def test_a_question_that_leaves_no_room_gets_no_recall(client, name):
    session = buried(client, name, *(user(f"Order number {10**9 + n}.") for n in range(150)))
    context = session.build_context(append=[user("What did I say?")], max_input_tokens=110)
    assert not context.report.tokens.recall and context.input_tokens <= 110


def test_older_messages_make_way_for_a_question_and_hardly_for_a_statement(client, name):
    session = client.session(name, max_input_tokens=6000)
    crossing = "The Skagen ferry left pier {} in fog, and rolled past the buoys, the wind farm and the dunes. " * 2
    notes = [m for n in range(150) for m in (user(crossing.format(n, n)), assistant("I see."))]
    session.append([*chatter(300), *notes, user("The Skagen ferry serves herring."), assistant("Tasty.")])
    session.build_context(append=chatter(150, 300))
    stated, asked = (
        session.build_context(append=[user(text)], trial=True)
        for text in ("The herring on the Skagen ferry.", "Remind me about the herring on the Skagen ferry.")
    )
    assert "serves herring" in text_of(stated.body) and "serves herring" in text_of(asked.body)
    assert stated.report.tokens.window > 2 * asked.report.tokens.window


def test_a_reply_that_is_sent_with_the_question_can_be_recalled(client, name):
    session = buried(client, name)
    ask(session, "Anything on otters?")
    batch = [assistant("The otters sleep under the weir."), *chatter(60, 300), user("Where do the otters sleep?")]
    assert "under the weir" in text_of(session.build_context(append=batch).body)


@pytest.mark.parametrize("reply", ["The otters sleep under the weir.", "Well. " * 150 + "Otters sleep under the weir."])
def test_a_trial_recalls_from_its_own_messages_as_the_real_build_does(client, name, reply):
    session = buried(client, name)
    batch = [assistant(reply), *chatter(60, 300), user("Where do the otters sleep?")]
    tried, real = (session.build_context(append=batch, trial=trial) for trial in (True, False))
    assert "under the weir" in text_of(tried.body) and tried.report.recalled_seqs == real.report.recalled_seqs


@pytest.mark.parametrize("filler_tokens", [1, 130_000], ids=["cached whole", "cached by term"])
def test_a_cached_index_ranks_as_the_stored_one_whoever_changed_the_log(client, replica, name, filler_tokens):
    rng = random.Random(5)
    warm, cold = buried(client, name, user("Go on."), assistant("and " * filler_tokens)), replica.get_session(name)

    def words():
        return " ".join(rng.choices(WORDS, k=rng.choice([3, 3, 150])))

    for change in ["append", "ask", "erase", "ask", "consolidate", "append", "rewind", "ask"] * 3:
        writer = rng.choice([warm, cold])
        last_seq = writer.append([user(words()), assistant(words())]).last_seq
        match change:
            case "append":
                writer.append([say(words()) for say in (user, assistant) * rng.choice([2, 110])])
            case "ask":
                ask(warm, f"What about the {words()}?")
            case "erase":
                writer.erase_message(last_seq - 3)
            case "rewind":
                writer.rewind(last_seq - 5)
            case "consolidate":
                writer.consolidate()
        query = " ".join(rng.sample(WORDS, 3))
        # The second search of a small session reads its whole index. A search that is repeated reads nothing.
        found = [[(hit.seq, hit.score) for hit in one.search(query)] for one in (warm, warm, warm, cold)]
        assert found[0] and found.count(found[0]) == len(found), change


def test_a_long_session_is_searched_whole_after_a_crash_has_lost_the_end_of_its_index(server, client, name):
    said = [user("My sister bought a lighthouse."), assistant("and " * 130_000), user("My uncle keeps bees.")]
    session = buried(client, name, *said)
    session.consolidate()
    assert len(session.search("lighthouse")) == 1

    server.sql(
        "WITH lost AS (UPDATE keepline.sessions SET indexed_seq = 0 WHERE id = $1 RETURNING pk) "
        "DELETE FROM keepline.postings WHERE session_pk = (SELECT pk FROM lost)",
        name,
    )
    assert [hit.seq for hit in session.search("bees")] == [83]
