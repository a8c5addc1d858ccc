import math
from concurrent.futures import ThreadPoolExecutor

import pytest

from keepline_service.facts.classifier import scores, scores_of_each
from training.examples import LABELS, held_out, mark, read, training_and_validation


def verdict(sentence, agent):
    return {label for label, score in scores(sentence, agent=agent).items() if score > 0}


def test_held_out_sentences():
    marks = mark(held_out(), scores)
    assert marks.recall >= 0.97
    assert marks.left_alone >= 0.96


@pytest.mark.parametrize("folder", ["sentences", "corrections"])
def test_no_held_out_sentence_is_learnt_from(folder):
    training, validation = training_and_validation(folder)
    assert {one.text for one in held_out()}.isdisjoint(one.text for one in training + validation)


@pytest.mark.parametrize(
    ("line", "complaint"),
    [("user\tpromise\tI will", "the user has no label 'promise'"), ("user health I have gout", "separated by tabs")],
)
def test_a_faulty_example_is_named(tmp_path, line, complaint):
    file = tmp_path / "more.tsv"
    file.write_text(f"user\t-\tHello\n{line}\n")
    with pytest.raises(ValueError, match=f"more.tsv:2: .*{complaint}"):
        read(file)


@pytest.mark.parametrize(
    ("sentence", "values"),
    [
        ("I'll refund {} to your card tomorrow.", ["$5", "£1,250.99", "€ 40", "40 EUR", "USD 12", "80 Euros", "₹900"]),
        ("明天给您退{}。", ["5元", "¥1,250", "八百元", "三十块钱", "40美元"]),
        ("I'll ask {} to ring you back.", ["Tom", "Priya Nair", "Zoë"]),
        ("The engineer will come on {}.", ["Monday", "saturday"]),
    ],
)
def test_swapping_a_value_changes_no_score(sentence, values):
    first, *others = (scores(sentence.format(value), agent=True) for value in values)
    assert first["promise"] > 0
    assert all(other == first for other in others)


@pytest.mark.parametrize(
    ("sentence", "label", "not_label"),
    [
        ("From now on, always give me distances in kilometres.", "standing", "instruction"),
        ("For this draft, stay under three paragraphs.", "instruction", "standing"),
        ("以后回答都用繁体字", "standing", "instruction"),
        ("这次先不要动配置文件", "instruction", "standing"),
    ],
)
def test_a_lasting_rule_is_told_from_a_rule_for_one_task(sentence, label, not_label):
    assert verdict(sentence, agent=False) & {label, not_label} == {label}


def test_a_clear_label_brings_no_others_with_it():
    assert verdict("I will send you the new label by tomorrow and then refund the whole order.", agent=True) == {
        "promise",
        "payout",
    }


@pytest.mark.parametrize("speaker", LABELS)
@pytest.mark.parametrize("sentence", ["", " ", "?", "🙂", "Привет", "a" * 10**6, "1," * 10**5, "好" * 10**5], ids=len)
def test_any_text_gets_a_score_for_each_label(speaker, sentence):
    found = scores(sentence, agent=speaker == "agent")
    assert list(found) == LABELS[speaker]
    assert all(map(math.isfinite, found.values()))


def test_threads_get_the_same_scores():
    def score(example):
        return scores(example.text, agent=example.agent)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(score, held_out())) == list(map(score, held_out()))


def test_sentences_score_the_same_together_as_alone():
    sentences = ["I will refund you on Monday.", "Is that all?", "退款已经取消了。", "Done"]
    for together, sentence in zip(scores_of_each(sentences, agent=True), sentences, strict=True):
        assert together == pytest.approx(scores(sentence, agent=True), abs=1e-3)
