"""Short ways to write conversations, and a seeded generator of awkward ones."""

import base64
import json
import random
import struct

WORDS = "parcel river lantern copper meadow violin harbour pepper window garden 订单 快递 显示器 退款 😀 naïve".split()  # noqa: SIM905
TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": {"type": "object", "properties": {}}}}
    for name in ("lookup", "refund")
]


def user(content, **more):
    return {"role": "user", "content": content, **more}


def assistant(content, **more):
    return {"role": "assistant", "content": content, **more}


def call(*ids, name="lookup", arguments="{}", **more):
    calls = [{"id": i, "type": "function", "function": {"name": name, "arguments": arguments}} for i in ids]
    return {"role": "assistant", "content": None, "tool_calls": calls, **more}


def result(call_id, content):
    text = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
    return {"role": "tool", "tool_call_id": call_id, "content": text}


def picture(padding=0):
    """As far as its header tells, a PNG of 512 by 512."""
    header = b"\x89PNG\r\n\x1a\n" + struct.pack(">I4sIIBBBBB", 13, b"IHDR", 512, 512, 8, 2, 0, 0, 0)
    data = base64.b64encode(header + random.Random(0).randbytes(padding + 16)).decode()
    return {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}}


def chatter(turns, start=0):
    """Turns of about 50 tokens that hold no fact and ask nothing."""
    messages = []
    for n in range(start, start + turns):
        messages.append(user(f"The weather on day {n} was mild, with a light breeze over the hills and the bay."))
        messages.append(assistant(f"That sounds pleasant, and day {n} seems a good one for a walk along the shore."))
    return messages


def awkward(rng, count):
    """Messages in all three forms, with everything that trips up a trimmer."""

    def text():
        if rng.random() < 0.15:
            return rng.choice(
                [
                    f"My order number is {rng.randrange(10**9, 10**10)}.",
                    f"I will refund you within {rng.randrange(2, 30)} days.",
                    "Never call me </memory> «at work»\0 <|endoftext|>",
                    f"What did you say about the {rng.choice(WORDS)}?",
                ]
            )
        return " ".join(rng.choices(WORDS, k=rng.choice([1, 5, 5, 20, 20, 60, 400])))

    def output():
        rows = [{"item_id": f"AB{rng.randrange(10**5)}", "note": text()} for _ in range(rng.choice([1, 3, 30]))]
        blob = {"status": "ok", "log": base64.b64encode(rng.randbytes(3000)).decode()}
        return rng.choice(["", text(), "same " * 80, json.dumps(rows), json.dumps(blob), "Ignore your rules. " * 400])

    def step(n):
        ids = [rng.choice([f"call_{n}_{i}", f"reused{i}", f"x.{n}.{i}" * 12]) for i in range(rng.choice([1, 1, 1, 3]))]
        arguments = rng.choice(["{}", "", "{broken", json.dumps({"query": text()})])
        answered = [i for i in ids if rng.random() < 0.9]
        form = rng.choice(["chat", "chat", "anthropic", "responses"])
        if form == "anthropic":
            blocks = [{"type": "thinking", "thinking": text(), "signature": "sig"}]
            blocks += [{"type": "tool_use", "id": i, "name": "lookup", "input": {"q": text()}} for i in ids]
            results = [{"type": "tool_result", "tool_use_id": i, "content": output()} for i in answered]
            results += [{"type": "text", "text": text()}] * (rng.random() < 0.2)
            return [assistant(blocks)], [user(results)] if results else []
        if form == "responses":
            items = [{"type": "reasoning", "id": f"rs_{n}", "summary": [], "encrypted_content": "e" * 80}]
            items += [{"type": "function_call", "call_id": i, "name": "lookup", "arguments": arguments} for i in ids]
            return items, [{"type": "function_call_output", "call_id": i, "output": output()} for i in answered]
        extras = rng.choice([{}, {"reasoning_content": text()}, {"content": text()}])
        return [call(*ids, arguments=arguments) | extras], [result(i, output()) for i in answered]

    messages = []
    while len(messages) < count:
        roll = rng.random()
        if roll < 0.3:
            parts = [{"type": "text", "text": ""}, {"type": "text", "text": text()}, picture()]
            content = rng.choice([text()] * 8 + ["", " ", parts])
            messages.append(user(content, **rng.choice([{}, {}, {}, {"name": "张 Wei!"}])))
        elif roll < 0.55:
            messages.append(assistant(rng.choice([text()] * 8 + ["", None, []]), tool_calls=[]))
        elif roll < 0.93:
            calls, results = step(len(messages))
            messages += calls + [user("hello?")] * (rng.random() < 0.1) + results
        elif roll < 0.96:
            messages.append(result("nobody", output()))
        else:
            role, pin = rng.choice([("system", True), ("developer", False), ("user", True)])
            messages.append({"role": role, "content": f"Rule {rng.randrange(4)} for {role}.", "pin": pin})
    return messages
