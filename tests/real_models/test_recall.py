"""Recall by meaning, against llama.cpp."""

import openai
import pytest

from tests.support import stack

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

# The question shares no word with the message that answers it.
BY_MEANING, BY_WORD = "Our puppy chewed through the sofa last spring.", "The violin teacher comes on Mondays."
QUESTION = "Which piece of furniture was damaged by a dog?"
# Under the 1,000 characters that are embedded, and over the model's 512 tokens.
LONG = "Serial codes: " + "q7-x9/z3;" * 105


def history():
    said = [BY_MEANING, BY_WORD, LONG] + [f"Invoice batch {n} was filed under heading {n + 7}." for n in range(80)]
    return [m for text in said for m in ({"role": "user", "content": text}, {"role": "assistant", "content": "Noted."})]


def ask(session, question=QUESTION):
    return session.build_context([{"role": "user", "content": question}], trial=True).report


def embedding_with(server):
    return {"embedding_model": server.model, "embedding_base_url": server.url, "recall_timeout": 120}


def filled(client, **settings):
    """A session whose first messages are far out of view."""
    session = client.session("home", max_input_tokens=800, **settings)
    session.append(history())
    return session


def embedded(server):
    stack.eventually(lambda: not server.sql("SELECT 1 FROM keepline.sessions WHERE unembedded"), 120)


def test_the_endpoint_finds_what_words_cannot_and_falls_back_when_it_stops(database, embeddings):
    with (
        openai.OpenAI(base_url=embeddings.url, api_key="unused", max_retries=0) as direct,
        pytest.raises(openai.APIStatusError),
    ):
        direct.embeddings.create(model=embeddings.model, input=[LONG])

    with stack.Process(database, **embedding_with(embeddings)) as server, server.client() as client:
        session = filled(client, recall="lexical")
        embedded(server)
        vectors = server.sql("SELECT seq, vector_dims(embedding) FROM keepline.vectors ORDER BY seq")
        assert list(map(tuple, vectors)) == [(seq, 384) for seq in range(1, len(history()) + 1)]
        assert 1 not in ask(session).recalled_seqs

        client.session("home", recall="auto")
        report = ask(session)
        assert report.recall == "lexical and semantic" and 1 in report.recalled_seqs
        assert session.search(QUESTION)[0].text == BY_MEANING

        embeddings.stop()
        report = ask(session, "When does the violin teacher come?")
        assert report.recall == "lexical (fell back: cannot connect to the server)" and 3 in report.recalled_seqs


def test_hyde_searches_with_the_models_guess_and_falls_back_when_it_stops(database, chat, embeddings):
    extractor = {"extractor_model": chat.model, "extractor_base_url": chat.url}
    # Only the worker embeds, and it has no extractor, so the chat model is free for the guess.
    with (
        stack.Process(database, command="worker", **embedding_with(embeddings)),
        stack.Process(database, "--no-worker", **extractor, **embedding_with(embeddings)) as server,
        server.client(timeout=200) as client,
    ):
        session = filled(client, recall="hyde")
        embedded(server)
        report = ask(session)
        assert report.recall == "lexical, semantic and HyDE" and 1 in report.recalled_seqs

        chat.stop()
        report = ask(session, "When does the violin teacher come?")
        assert report.recall == "lexical (fell back: cannot connect to the server)" and 3 in report.recalled_seqs
