import pytest

from keepline_service.recall.query import need_of


@pytest.mark.parametrize(
    ("message", "need"),
    [
        ("What did you promise me?", "past"),
        ("You said it would be here by Friday.", "past"),
        ("我的订单号是多少", "past"),
        ("Hi! Which dentist does Maria go to?", "question"),
        ("The boiler is making that noise. When was the engineer here?", "question"),
        ("聚宝源的地址是什么？", "question"),
        ("How much does it cost?", "aside"),
        ("查一下工单 20240518001", "reference"),
        ("My order number is 20240518001.", "none"),
        ("Could you book me a table for two?", "none"),
        ("Thanks!", "none"),
        ("好的，谢谢", "none"),
    ],
)
def test_what_a_message_needs(message, need):
    assert need_of([message])[0] == need


def test_a_nudge_keeps_the_question_before_it():
    need, text = need_of(["What did you say about the boiler?", "hello?"])
    assert need == "past" and "boiler" in text
