from keepline_service.facts.key_sentences import summarise
from keepline_service.model import Message, Result


def chat(*texts):
    return [Message("assistant" if index % 2 else "user", (text,)) for index, text in enumerate(texts)]


def test_it_keeps_what_was_asked_and_what_was_settled():
    messages = chat("你好。我要退款，并短信通知我。", "好的，请问还有别的吗？", "没有了", "已为您提交退款申请。")
    assert summarise(messages).startswith("user: 我要退款，并短信通知我。 / ")
    assert summarise(messages).endswith(" / assistant: 已为您提交退款申请。")


def test_small_talk_gives_nothing():
    assert summarise(chat("Hi there!", "Hello, how can I help you today?", "好的，谢谢", "不客气，再见！")) == ""


def test_tools_and_system_messages_are_left_out():
    messages = [
        Message("system", ("Be brief always.",)),
        Message("tool", results=(Result("c", "Order 1234567"),)),
    ]
    assert summarise(messages) == ""


def test_a_long_range_gives_one_short_line_with_both_sides():
    wishes = [f"I want to return item {n} because\tit is\0 broken and rather ugly." for n in range(100, 300)]
    summary = summarise([*chat(*wishes), Message("assistant", ("We will refund them all.",))])
    assert len(summary) <= 300
    assert summary.isprintable()
    assert summary.startswith("user: I want to return item 100 ")
    assert summary.endswith("assistant: We will refund them all.")


def test_a_long_sentence_is_never_cut_inside_a_number():
    assert summarise(chat("我要退" + "货" * 120 + "20240518001的东西")) == "user: 我要退" + "货" * 120 + "…"
