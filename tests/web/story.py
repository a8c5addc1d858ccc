"""A support conversation in English and Chinese that gives every page something to show."""

from datetime import UTC, datetime, timedelta
from json import dumps
from urllib.parse import urlencode

from tests.support.stack import eventually
from tests.web.reading import SESSION_PAGES

SYSTEM = "You are the support agent of Northwind Outdoor. Never offer a refund above $200 without a supervisor."
TOOLS = [{"name": "track", "description": "Where an order is", "parameters": {"type": "object", "properties": {}}}]
GUARDS = [{"name": "no vouchers", "pattern": "(?i)voucher|代金券"}]
OPENING = [
    ("Hi, my order number is NW-48213907 and the tent arrived with a bent pole.", "I'm sorry about that. Let me look."),
    ("我的手机号是13812345678，请用中文短信通知我。", "好的，我们会在48小时内给您回电。"),
    ("Sorry, I gave the wrong number. My order number is NW-48213970, not NW-48213907.", "Thanks, I have updated it."),
    ("The zip on the blue kayak bag also sticks when it is cold.", "A little wax on the teeth usually frees it."),
]
CHATTER = [
    (
        "How do I dry the flysheet after a wet night in the hills?",
        "Hang it in the shade, and pack it only once the seams are dry. Sunlight weakens the coating over time.",
    ),
    (
        "这顶帐篷在高原上能用吗？晚上风很大。",
        "可以使用。请把所有防风绳拉紧，地钉斜着打入地面，并让帐篷较低的一端迎着风。",
    ),
    (
        "Is the footprint worth carrying on a short trip?",
        "On rock or gravel, yes: it protects the floor for very little weight. On grass you can leave it at home.",
    ),
    ("睡袋应该怎么清洗和存放？", "请用中性洗涤剂轻柔机洗，低温烘干后放进宽松的收纳袋，不要长期压缩。"),
]
QUESTION = "What did I say earlier about the kayak bag?"
HOSTILE = "\"'></textarea></title><script>alert(1)</script><img src=x onerror=alert(1)>"


def user(content, **more):
    return {"role": "user", "content": content, **more}


def assistant(content, **more):
    return {"role": "assistant", "content": content, **more}


def tool_step(turn):
    call = {"id": f"call_{turn}", "type": "function", "function": {"name": "track", "arguments": '{"part":"pole"}'}}
    result = {"tracking_number": f"SF{1029384756 + turn}", "status": "in transit", "city": "杭州"}
    return [
        assistant(None, tool_calls=[call]),
        {"role": "tool", "tool_call_id": call["id"], "content": dumps(result, ensure_ascii=False)},
    ]


def play(server, client, name, *, turns=40, budget=900):
    session = client.session(
        name, user_id=f"user-{name}", system=SYSTEM, tools=TOOLS, guards=GUARDS, max_input_tokens=budget
    )
    hold_worker(server, name)
    start = datetime(2026, 5, 18, 9, 30, tzinfo=UTC)
    for turn, (asked, answer) in enumerate([*OPENING, *CHATTER * turns][: turns - 1], 1):
        when = (start + timedelta(minutes=turn)).isoformat()
        session.build_context([user(asked, created_at=when)])
        step = [message | {"created_at": when} for message in tool_step(turn)] if turn % 12 == 0 else []
        session.append([*step, assistant(answer, created_at=when)])
        if turn == turns - 4:
            session.consolidate()
            hold_worker(server, name)
    policy = {"id": "repairs-3", "text": "Zips and poles are repaired free of charge for two years.", "score": 0.8}
    manual = {"id": "manual-9", "text": "Pitch the tent on level ground. " * 400, "score": 0.2}
    context = session.build_context([user(QUESTION)], documents=[policy, manual])
    session.check_reply("Your parcel SF9988776655 left today, and I will refund you $450.")
    session.check_reply("非常抱歉，我们可以送您一张代金券。")
    session.append([assistant("You said that its zip sticks in the cold. We repair zips free of charge.")])
    recorded(server, name, context)
    return session, context


def hold_worker(server, name):
    """Until the next `consolidate`, so that the contexts and the watermark do not depend on the worker's timing."""
    server.sql("UPDATE keepline.sessions SET retry_at = now() + interval '1 day' WHERE id = $1", name)


def recorded(server, name, context):
    """Waits for the build's record, which is written off the request path."""
    query = """SELECT 1 FROM keepline.builds b JOIN keepline.sessions s ON s.pk = b.session_pk
               WHERE s.id = $1 AND b.last_seq = $2"""
    eventually(lambda: server.sql(query, name, context.report.last_seq))


def play_hostile(server, client, name):
    """Puts markup wherever a caller can put text. Returns a link to each page that then shows it."""
    text = f"{HOSTILE} \0 \u202e \U000e0041"
    session = client.session(name + HOSTILE, user_id=HOSTILE + name, system=text, guards=[{"pattern": "<script>"}])
    call = {"id": HOSTILE, "type": "function", "function": {"name": HOSTILE, "arguments": text}}
    images = ["https://images.invalid/a.png", "data:image/svg+xml,<svg onload=alert(1)>"]
    parts = [{"type": "text", "text": text}, *({"type": "image_url", "image_url": {"url": url}} for url in images)]
    result = {"role": "tool", "tool_call_id": HOSTILE, "content": text}
    session.append([user(parts, name=HOSTILE), assistant(None, tool_calls=[call]), result])
    fact = session.put_fact("entity", HOSTILE, HOSTILE, about=HOSTILE, quote=HOSTILE, origin_seq=1)
    context = session.build_context(documents=[{"id": HOSTILE, "text": text}])
    session.check_reply(text)
    recorded(server, session.id, context)
    query = urlencode({"id": session.id, "q": HOSTILE, "question": HOSTILE, "seq": 1, "fact": fact.id})
    pages = [f"{path}?{query}" for path in (*SESSION_PAGES, "/message", "/fact")]
    return [f"/?q={name}", *pages, "/context?" + urlencode({"id": session.id, "seq": 3})]
