"""Recall by meaning with the default local model, in Chinese and English."""

import pytest

from tests.real_models.conftest import HOME
from tests.support import stack
from tests.support.talk import assistant, chatter, user

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

MODEL = HOME / "paraphrase-multilingual-MiniLM-L12-v2"
SAID = ["Our puppy chewed through the sofa last spring.", "上周感冒发烧，卧床三天。"]
# No question shares a word with the message that answers it, whose seq comes second.
QUESTIONS = [
    ("Which piece of furniture was damaged by a dog?", 1),
    ("我什么时候生病了？", 3),
    ("小狗咬坏了哪件家具？", 1),
    ("When did I have a fever?", 3),
]


def test_it_finds_what_words_cannot_within_and_between_languages(database):
    assert MODEL.exists(), "run tests/real_models/setup.sh first"
    with (
        stack.Process(database, embedding_model=f"local:{MODEL}", recall_timeout=120) as server,
        server.client(timeout=300) as client,
    ):
        session = client.session("home", max_input_tokens=800)
        session.append([*(one for text in SAID for one in (user(text), assistant("Oh dear."))), *chatter(30)])
        session.consolidate()
        for question, seq in QUESTIONS:
            assert session.search(question)[0].seq == seq
            for recall in ("lexical", "auto"):
                client.session("home", recall=recall)
                report = session.build_context([user(question)], trial=True).report
                assert (seq in report.recalled_seqs) == (recall == "auto"), (question, report.recall)


def test_a_folder_without_a_model_is_named(database, tmp_path):
    refusal = stack.keepline("worker", url=database, embedding_model=f"local:{tmp_path}")
    assert refusal.returncode and f"{tmp_path} has no onnx/model.onnx" in refusal.stderr
