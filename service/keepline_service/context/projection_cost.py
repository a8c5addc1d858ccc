"""Bounds what a JMESPath expression may cost. A short one can double its input at every stage."""

from collections.abc import Iterator
from math import prod
from typing import Any

from jmespath.visitor import TreeInterpreter

_CHARS_PER_STEP, _BITS_PER_STEP = 4, 64
# Each child of these works on what the one before it gave.
_CHAINS = ("pipe", "subexpression", "index_expression", "projection", "value_projection", "filter_projection")
# These read or copy all of their operands in one step of the interpreter.
_READ_WHOLE = ("comparator", "flatten", "function_expression")


class TooCostlyError(ValueError):
    """The projection has used up its allowance."""


class Allowance:
    def __init__(self, amount: int) -> None:
        self._left = amount

    def spend(self, amount: int) -> None:
        self._left -= amount
        if self._left < 0:
            raise TooCostlyError


def children(node: Any) -> Iterator[Any]:
    return (child for child in node["children"] if isinstance(child, dict))


def most_copies(node: Any) -> int:
    """How many times the result may hold one value of the input."""
    copies = [most_copies(child) for child in children(node)]
    if node["type"] in _CHAINS or (node["type"] == "function_expression" and node["value"] == "map"):
        return prod(copies)
    return 1 if node["type"] == "comparator" else max(sum(copies), 1)


def evaluate(expression: Any, source: Any, steps: int) -> Any:
    """What a parsed expression selects. Raises `TooCostlyError` if that takes more steps to find or to read."""
    interpreter = _Metered(Allowance(steps))
    return interpreter.read_whole(expression, source)


class _Metered(TreeInterpreter):
    def __init__(self, allowance: Allowance) -> None:
        super().__init__()
        self._spend = allowance.spend

    def visit(self, node: Any, value: Any) -> Any:
        self._spend(1)
        if node["type"] == "operand":
            return node["value"]
        if node["type"] in _READ_WHOLE:
            operands = [self.read_whole(child, value) for child in children(node)]
            if node.get("value") == "join":
                self._spend(prod(map(len, operands)) // _CHARS_PER_STEP)
            node = node | {"children": [{"type": "operand", "value": operand} for operand in operands]}
        return super().visit(node, value)

    def read_whole(self, node: Any, source: Any) -> Any:
        """Pays for each place where a value stands, since a list may hold the same one many times for nothing."""
        pending = [found := self.visit(node, source)]
        while pending:
            value = pending.pop()
            if isinstance(value, str):
                self._spend(len(value) // _CHARS_PER_STEP)
            elif isinstance(value, int):
                self._spend(value.bit_length() // _BITS_PER_STEP)
            elif isinstance(value, list):
                self._spend(len(value))
                pending += value
            elif isinstance(value, dict):
                self._spend(len(value) + sum(map(len, value)) // _CHARS_PER_STEP)
                pending += value.values()
        return found
