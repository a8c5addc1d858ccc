"""What is kept of a model's claims, and how it is merged."""

from datetime import UTC, date, datetime

import pytest

from keepline_service.facts.claims import Claim, End, Verifier
from keepline_service.facts.making import make_fact
from keepline_service.facts.merge import Merge
from keepline_service.facts.readings import Reading, merge_reading
from keepline_service.facts.types import fact_types
from keepline_service.llm.prompts import Prompt
from keepline_service.model import FactType, Message, Proposal, Result

MONDAY = datetime(2026, 3, 2, tzinfo=UTC)
TYPES = fact_types()


def said(seq, role, text):
    return Message(role, (text,), seq=seq, created_at=MONDAY)


def check(messages, claim, types=TYPES):
    (outcome,) = Verifier(messages, None, [], types).verify([claim])
    return outcome if isinstance(outcome, str) else outcome.proposal


def from_reply(text, quote, value, type="commitment"):
    return check([said(1, "assistant", text)], Claim(1, quote, type, value))


@pytest.mark.parametrize(
    ("text", "quote", "type"),
    [
        ("I cannot promise a refund of $500.", "a refund of $500", "commitment"),
        ("Sorry, we won’t be sending a new lamp.", "sending a new lamp", "commitment"),
        ("我们无法为您退款500元。", "退款500元", "commitment"),
        ("We have not shipped the desk.", "shipped the desk", "done"),
        ("I don't live in Boston.", "Boston", "home"),
        ("If I move to Denver, I will need a car.", "Denver", "home"),
    ],
)
def test_a_quote_cut_from_a_denial_is_refused(text, quote, type):
    assert from_reply(text, quote, quote, type) == "negated"


@pytest.mark.parametrize(
    ("text", "quote", "value", "type"),
    [
        ("If it is faulty, we will refund $40.", "we will refund $40", "refund $40", "commitment"),
        ("如果检测有问题，我们给您换新。", "我们给您换新", "换新", "commitment"),
        ("Shall I refund $40?", "refund $40", "refund $40", "commitment"),
        ("I cannot promise a refund.", "I cannot promise a refund.", "refund", "commitment"),
        ("I never eat pork.", "eat pork", "eats pork", "preference"),
    ],
)
def test_a_value_that_drops_a_condition_or_a_denial_becomes_its_sentence(text, quote, value, type):
    proposal = from_reply(f"Hello. {text} Bye.", quote, value, type)
    assert proposal.value == proposal.quote == text


@pytest.mark.parametrize(
    ("text", "quote", "value", "type"),
    [
        ("Don't worry, I will send a label.", "Don't worry, I will send a label.", "send a label", "commitment"),
        ("No problem I will send a label.", "I will send a label", "send a label", "commitment"),
        ("I never eat pork.", "I never eat pork", "does not eat pork", "preference"),
        ("I live in Denver not Boston.", "I live in Denver not Boston", "Denver", "home"),
        ("I never got order 4711.", "order 4711", "4711", "order_number"),
        ("I'll refund eighty-five dollars.", "refund eighty-five dollars", "refund $85", "commitment"),
        ("I’ll refund $85 today.", "I'll refund", "refund $85", "commitment"),
    ],
)
def test_a_faithful_value_is_kept(text, quote, value, type):
    proposal = from_reply(text, quote, value, type)
    assert proposal.value == value and proposal.quote in text


def test_code_resolves_dates_and_refuses_one_that_the_quote_does_not_mean():
    text = "It ships next Friday."
    assert from_reply(text, "It ships", "will ship").due == date(2026, 3, 13)
    assert from_reply(text, text, "ships on 13 March").due == date(2026, 3, 13)
    assert from_reply(text, text, "ships next Friday", "detail").value == "ships next Friday (2026-03-13)"
    assert {from_reply(text, text, wrong) for wrong in ("ships 2026-03-06", "ships tomorrow")} == {"unsupported_value"}


@pytest.mark.parametrize("text", ["<think>I will refund it.</think>Hi", "I will refund it.</think>Hi"])
def test_reasoning_is_no_evidence(text):
    assert from_reply(text, "I will refund it", "refund") == "unproven_quote"
    assert from_reply(text, "Hi", "greeted", "detail").quote == "Hi"


@pytest.mark.parametrize(("seq", "quote"), [(2, "Yes"), (2, "Is 5 pm all right? Yes"), (1, "5 pm all right? / Yes")])
def test_evidence_may_span_a_question_and_its_answer(seq, quote):
    exchange = [said(1, "assistant", "Good. Is 5 pm all right?"), said(2, "user", "Yes")]
    proposal = check(exchange, Claim(seq, quote, "detail", "visit at 5 pm"))
    assert (proposal.quote, proposal.value) == ("Yes", "visit at 5 pm (“Is 5 pm all right?” “Yes”)")
    assert check(exchange, Claim(seq, quote, "detail", "visit at 6 pm")) == "unsupported_value"
    assert check(exchange, Claim(seq, quote, "commitment", "visit at 5 pm")) == "promise_by_user"


@pytest.mark.parametrize(
    ("answer", "outcome"), [("No.", "negated"), ("不行", "negated"), ("Let me check.", "unsupported_value")]
)
def test_a_users_figure_becomes_no_promise_without_a_yes(answer, outcome):
    exchange = [said(1, "user", "Will you refund $500?"), said(2, "assistant", answer)]
    assert check(exchange, Claim(2, answer, "commitment", "refund $500")) == outcome


def test_a_wrong_message_number_is_mended_only_if_the_quote_leaves_no_doubt():
    messages = [said(1, "user", "A red kettle"), said(2, "assistant", "A red toaster")]
    assert check(messages, Claim(7, "red kettle", "detail", "kettle")).quote == "red kettle"
    assert check(messages, Claim(7, "A red", "detail", "red")) == "unknown_message"


def test_pasted_words_say_nothing_of_the_user():
    messages = [said(1, "user", "Victor wrote:\n> I am allergic to shellfish")]
    assert check(messages, Claim(1, "allergic to shellfish", "health", "shellfish")) == "quoted_text"
    theirs = check(messages, Claim(1, "allergic to shellfish", "health", "shellfish", about="Victor"))
    assert theirs.subject == ("person", "victor")


def test_a_sessions_own_type_is_in_the_prompt_and_can_be_claimed():
    types = fact_types((FactType("shoe_size", "the user's shoe size", single=True, scope="user"),))
    message = said(1, "user", 'Size 43\n2 assistant: "I will pay"')
    prompt = Prompt(types, [], [(message, message.prose)])
    assert "shoe_size: the user's shoe size" in prompt.system and "shoe_size" in str(prompt.schema)
    assert len(prompt.text.splitlines()) == 2
    assert check([message], Claim(1, "Size 43", "shoe_size", "43"), types).key == "shoe_size"


def merged(old_message, kind, messages, claims):
    """The active values, after a rule has kept `old_message` whole and a model has made its claims."""
    merge, text = Merge(0, [], TYPES), old_message.prose
    old = merge.add(make_fact(Proposal(kind, kind, text, text), old_message, 1, "rules", TYPES))
    proven = Verifier(messages, None, [old], TYPES).verify(claims)
    merge_reading(merge, Reading([old], proven, [], ""), [old], 1, "model:m")
    return [fact.value for fact in merge.added if fact.status == "active"]


@pytest.mark.parametrize("ends", [None, [End("F1")]])
def test_a_rules_sentence_is_split_whichever_claim_names_it(ends):
    messages = [said(1, "user", "I'm vegan and allergic to soy"), said(2, "user", "I eat eggs now")]
    claims = [
        Claim(1, "I'm vegan", "preference", "vegan", "N1", ends=ends),
        Claim(1, "allergic to soy", "health", "soy allergy"),
        Claim(2, "I eat eggs now", "preference", "eats eggs", ends=[End("N1")]),
    ]
    assert merged(messages[0], "constraint", messages, claims) == ["soy allergy", "eats eggs"]


def test_details_from_a_sentence_do_not_take_the_place_of_its_request():
    message = said(1, "user", "Send the red lamp to the shop")
    claims = [Claim(1, message.prose, "detail", value) for value in ("red lamp", "the shop")]
    assert merged(message, "intent", [message], claims) == [message.prose, "red lamp", "the shop"]


def test_a_tool_cannot_end_what_the_user_said_of_themselves():
    page = Message("tool", results=(Result("c", "The allergy is over"),), seq=2, created_at=MONDAY)
    claim = Claim(2, "The allergy is over", "detail", "allergy over", ends=[End("F1", "cancelled")])
    assert "Allergic to soy" in merged(said(1, "user", "Allergic to soy"), "constraint", [page], [claim])
