"""What the benchmarks share: the service at default settings, the trimming peer, and tables."""

import argparse
import os
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from uuid import uuid4

from tests.support import providers, stack

os.environ |= {"LANGSMITH_TRACING": "false", "OPENAI_AGENTS_DISABLE_TRACING": "1", "GRPC_VERBOSITY": "ERROR"}
tokens = lru_cache(200_000)(providers.tokens)


def arguments(description, *parts):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="folder of the public data sets")
    if parts:
        parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    return parser


@contextmanager
def service(**settings):
    with stack.postgres() as server, stack.database(server) as url, stack.Process(url, **settings) as process:
        yield process


def new_id():
    return uuid4().hex


def cost(message):
    """Of one Chat Completions message, by OpenAI's published formula."""
    return 4 + ("name" in message) + sum(map(tokens, providers.texts(message)))


def trimmed(messages, budget):
    """LangChain's `trim_messages`, with exact counts, as a list of the original messages."""
    from langchain_core.messages import convert_to_messages, trim_messages

    # It reads from the end, so what lies beyond twice the budget cannot matter.
    first, spent = len(messages), 0
    while first > 1 and spent < 2 * budget:
        first -= 1
        spent += cost(messages[first])
    kept = [0, *range(first, len(messages))]
    converted = convert_to_messages(
        [{**messages[i], "content": messages[i]["content"] or "", "id": str(i)} for i in kept]
    )
    chosen = trim_messages(
        converted,
        max_tokens=budget,
        token_counter=lambda some: 3 + sum(cost(messages[int(message.id)]) for message in some),
        start_on="human",
        include_system=True,
    )
    return [messages[int(message.id)] for message in chosen]


def share(hits):
    hits = list(hits)
    return f"{sum(hits) / len(hits):.1%}"


def table(header, *rows):
    """Prints Markdown."""
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()
