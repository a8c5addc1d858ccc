"""A support conversation for the adapters' tests, and a count of what the model was sent."""

import json

import pytest

from keepline_service.tokens.vocabulary import bundled
from tests.support.responses import function_call, reply

BUDGET = 2000
INSTRUCTIONS = "You are the support agent of a furniture shop. Never promise a refund."
ORDER = "20240518001"
short_and_long = pytest.mark.parametrize("turns", [48, pytest.param(200, marks=pytest.mark.slow)])


def stock(item: str) -> str:
    """Look up how many of an item the warehouses hold."""
    return json.dumps({"item": item, "warehouses": [{"city": f"city {n}", "left": n} for n in range(12)]})


def question(turn):
    if turn == 1:
        return f"Hello, my order number is {ORDER}."
    return f"Please check the stock of lamp {turn}." if turn % 4 == 0 else f"Tell me about shade {turn}, please."


def sent(request):
    return request.get("input") or request["messages"]


def clerk(request):
    """Calls `stock` when asked to, and otherwise talks."""
    last = sent(request)[-1]
    if last.get("role") == "user" and "check the stock" in str(last["content"]):
        return reply(request, function_call("stock", item="lamp"))
    return reply(request, "It is made of linen and comes in three colours, all of which suit a small room.")


def in_order(*answers):
    """A script that gives one answer for each request. An answer is one output or a list of them."""
    left = list(answers)

    def script(request):
        answer = left.pop(0)
        return reply(request, *(answer if isinstance(answer, list) else [answer]))

    return script


def tokens(request):
    """OpenAI's published count for messages, plus the tools' JSON. It shares only the vocabulary with the meter."""
    encode = bundled("o200k_base")

    def words(node):
        if isinstance(node, dict):
            keys = ("role", "content", "text", "name", "arguments", "output", "tool_calls", "function", "summary")
            return sum(words(node.get(key)) for key in keys)
        return sum(map(words, node)) if isinstance(node, list) else len(encode(node or ""))

    items = [*sent(request), *([{"role": "system", "content": request["instructions"]}] if "input" in request else [])]
    tools = len(encode(json.dumps(request["tools"], separators=(",", ":")))) if request.get("tools") else 0
    return 3 + sum(3 + words(item) for item in items) + tools


def counted_tools(made):
    """The names of the tools in each build that `spy` saw."""
    builds = (json.loads(request.tools_json) for method, request in made if method == "BuildContext")
    return [[tool.get("function", tool)["name"] for tool in tools] for tools in builds]


def spy(client, monkeypatch):
    """The (method, request) of each call that the client makes from now on."""
    made, begin = [], client._transport._deadline

    def record(call):
        made.append((call.method, call.request))
        return begin(call)

    monkeypatch.setattr(client._transport, "_deadline", record)
    return made
