"""What has to hold however much was killed. Of the server's code, these share only its vocabulary."""

from functools import lru_cache

from keepline_service.tokens.vocabulary import bundled


@lru_cache(20_000)
def _tokens(text):
    return len(bundled("o200k_base")(text))


def _texts(message):
    content = message.get("content") or []
    texts = [content] if isinstance(content, str) else [part["text"] for part in content]
    return texts + [text for call in message.get("tool_calls", []) for text in call["function"].values()]


def context_fits(body, reported, budget, required, tool):
    """Returns the count by OpenAI's recipe. The framing of tools is not published, so only their text counts."""
    assert body.get("tools") == [{"type": "function", "function": tool}], "the tool schema is missing"
    texts = [text for message in body["messages"] for text in _texts(message)]
    for pin in required:
        assert any(pin in text for text in texts), f"the context is missing {pin!r}"
    framing = 3 + sum(3 + _tokens(message["role"]) for message in body["messages"])
    counted = framing + sum(map(_tokens, [*texts, tool["name"], tool["description"]]))
    assert counted <= reported <= budget, f"counted {counted}, reported {reported}, budget {budget}"
    return counted


def log_is_as_acknowledged(log, acknowledged):
    """`log` is (seq, message) in the order read. Every append is retried until answered, so the two are equal."""
    assert [seq for seq, _ in log] == list(range(1, len(log) + 1)), "there is a gap in seq"
    told = [(first + offset, message) for first, batch in acknowledged for offset, message in enumerate(batch)]
    for seq, message in told:
        assert seq <= len(log) and log[seq - 1][1] == message, f"message {seq} was lost or changed"
    assert len({seq for seq, _ in told}) == len(told), "two appends were given the same seq"
    assert len(log) == len(told), f"{len(log) - len(told)} messages were doubled"


def quotes_are_in_their_messages(facts, log):
    """`facts` is (origin_seq, quote)."""
    messages = dict(log)
    for seq, quote in facts:
        assert quote and any(quote in text for text in _texts(messages.get(seq, {}))), f"{quote!r} is not in {seq}"
