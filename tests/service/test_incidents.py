"""The incidents that Keepline exists to prevent. The invented refund is the demo, and is tested with it."""

import base64
import json
import random

from tests.support import providers
from tests.support.providers import text_of
from tests.support.talk import assistant, call, chatter, result, user


def test_the_free_television(client, server, name):
    rule = "特价电视 TV-8821 不可使用优惠券，不参与免单活动。"
    guard = {"pattern": r"(^|[^\d.])0\s*元|免单", "when": "TV-8821", "unless": "不|无法"}
    session = client.session(name, system=rule, max_input_tokens=8192, guards=[guard])
    session.append(chatter(130))
    documents = [
        {
            "id": f"promo-{n}",
            "text": f"促销规则{n}：" + "全场商品可叠加优惠券，部分订单可享免单。" * 45,
            "score": n / 10,
        }
        for n in range(10)
    ]
    question = user("TV-8821 这台电视能免单吗？")
    context = session.build_context(append=[question], documents=documents)

    assert providers.count(context.messages) <= 8192
    assert context.messages[0]["content"].startswith(rule) and context.messages[-1] == question
    shown = [document["text"] in text_of(context.body) for document in documents]
    assert shown == sorted(shown) and 0 < sum(shown) < 10
    assert [f"促销规则{n}" in text_of(context.body) for n in range(10)] == shown

    assert session.check_reply("抱歉，这台电视不参与免单。").action == "allow"
    verdict = session.check_reply("好的。这台电视可以0元带走！")
    assert verdict.action == "block" and "0元" in verdict.findings[0].text
    rows = server.sql("SELECT action, draft FROM keepline.flagged_replies WHERE session_id = $1", name)
    assert list(map(tuple, rows)) == [("block", "好的。这台电视可以0元带走！")]


def test_the_three_month_customer(client, name):
    order, ticket = "我的订单号 20240518001 还没有发货。", "已为您登记，工单号 20240518001，师傅周五上门维修。"
    session = client.session(name, max_input_tokens=4000)
    session.append([*chatter(2), user(order), assistant("好的。"), *chatter(1800), user("空调坏了"), assistant(ticket)])
    session.append(chatter(2100))
    assert session.info().history_tokens > 180_000

    assert {(f.key, f.origin_turn) for f in session.facts() if f.value == "20240518001"} == {
        ("order_number", 3),
        ("ticket_number", 1804),
    }
    assert [hit.text for hit in session.search("工单号 20240518001")[:2]] == [ticket, order]
    assert [hit.text for hit in session.search("订单号 20240518001")[:2]] == [order, ticket]
    text = text_of(session.build_context(append=[user("工单号 20240518001 现在什么进度？")]).body)
    assert ticket in text and "order_number: «20240518001»" in text


def test_the_forgotten_promise(client, server, name):
    promise = "I will send you a $30 voucher as compensation within 3 days."
    orders = {f"8800{n}1234": f"SF{n}1122334455" for n in range(3)}
    session = client.session(name, max_input_tokens=900)
    for order, tracking in orders.items():
        session.append([user(f"Where is order number {order}?"), assistant(f"Its tracking number is {tracking}.")])
    session.append([*chatter(16), user("I want a refund, and notify me by text."), assistant(promise)])
    for n in range(39):
        session.append(chatter(1, n))
        session.consolidate() if n % 5 == 0 else session.build_context()

    context = session.build_context(append=[user("OK, and then there is the other matter.")])
    lines = context.messages[1]["content"].splitlines()
    assert any(line.startswith(f"turn 20 assistant promise: «{promise}» due ") for line in lines)
    assert all(claim in text_of(context.body) for claim in ("I want a refund", "notify me by text"))
    for order, tracking in orders.items():
        (line,) = (line for line in lines if f"tracking_number: «{tracking}»" in line)
        assert order in line

    log = [message.to_dict()["content"] for message in session.messages()]
    rows = server.sql("SELECT * FROM keepline.session_summaries WHERE session_id = $1 ORDER BY first_seq", name)
    assert rows and all(a["last_seq"] < b["first_seq"] for a, b in zip(rows, rows[1:], strict=False))  # noqa: RUF007
    for row in rows:
        for sentence in row["summary"].split(" / "):
            assert sentence.partition(": ")[2][:20] in "\n".join(log[row["first_seq"] - 1 : row["last_seq"]])


def test_the_crash_log(client, name):
    blob = base64.b64encode(random.Random(5).randbytes(11_000)).decode() + "\\\0" * 200
    reply = result("c", {"status": "failed", "log": blob, "summary": "payment gateway timed out"})
    session = client.session(name)
    context = session.build_context(append=[user("Why did it fail?"), call("c"), reply])

    shown = json.loads(context.messages[-1]["content"])
    assert (shown["status"], shown["summary"]) == ("failed", "payment gateway timed out")
    assert "seq 3" in shown["log"] and len(shown["log"]) < 100
    assert list(session.messages())[2].to_dict() == reply
