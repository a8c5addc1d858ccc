"""What the benchmarks share: the service at default settings, the trimming peer, and tables."""

import argparse
import os
from collections import defaultdict
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from statistics import median, quantiles
from uuid import uuid4

from tests.support import providers, stack

os.environ |= {"LANGSMITH_TRACING": "false", "OPENAI_AGENTS_DISABLE_TRACING": "1", "GRPC_VERBOSITY": "ERROR"}
tokens = lru_cache(200_000)(providers.tokens)


def arguments(description, *parts, runs=0):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="folder of the public data sets")
    if parts:
        parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    if runs:
        parser.add_argument("--runs", type=int, default=runs, help="how many times each figure is measured")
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


class Runs:
    """A table that is measured several times. Each cell shows its median, and a ratio its range too."""

    def __init__(self, title):
        self._title = title
        self.cells = defaultdict(lambda: defaultdict(list))
        self._ratios = set()

    def add(self, row, column, value):
        self.cells[row][column].append(value)

    def add_ratio(self, row, column, value):
        self._ratios.add((row, column))
        self.add(row, column, value)

    def show(self):
        columns = list(dict.fromkeys(column for row in self.cells.values() for column in row))
        rows = ([row, *(self._cell(row, column) for column in columns)] for row in self.cells)
        table([self._title, *columns], *rows)

    def _cell(self, row, column):
        if not (values := self.cells[row].get(column)):
            return ""
        middle = median(values)
        if (row, column) in self._ratios:
            return f"{middle:.2f}× ({min(values):.2f} to {max(values):.2f})"
        return f"{middle:,.0f}" if middle >= 100 else f"{middle:.1f}" if middle >= 10 else f"{middle:.2f}"


def p99(samples):
    return quantiles(samples, n=100, method="inclusive")[98]
