"""The geometry of the chart of history against context size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from keepline_service.store.inspection import Build

WIDTH, HEIGHT = 1100, 250
LEFT, RIGHT, TOP, BOTTOM = 48, 1084, 10, 224
_X_STEPS, _Y_STEPS = 10, 5
_WIDEST_SLOT = 30
# A budget of more than so many times the largest figure would flatten the lines that matter.
_BUDGET_IN_SCALE = 3


@dataclass(frozen=True, slots=True)
class Point:
    build: Build
    x: float
    history: float
    context: float
    budget: float


@dataclass(frozen=True, slots=True)
class Chart:
    points: list[Point]
    # Each is a position and its label.
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    # The width that belongs to each point, for hovering.
    slot: float
    box: tuple[int, ...] = (WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM)


def plot(builds: Sequence[Build]) -> Chart:
    """A turn with tool steps has several builds, and is drawn as its last."""
    builds = list({build.turn: build for build in builds}.values())
    first, last = builds[0].turn, builds[-1].turn
    most = max(1, *(max(build.report.history_tokens, build.report.tokens.total) for build in builds))
    most = max([most, *(build.report.budget for build in builds if build.report.budget <= _BUDGET_IN_SCALE * most)])
    y_step, x_step = _step(most, _Y_STEPS), _step(last - first, _X_STEPS)
    top = math.ceil(most / y_step) * y_step

    def x(turn: int) -> float:
        return round(LEFT + (RIGHT - LEFT) * ((turn - first) / (last - first) if last > first else 0.5), 1)

    def y(tokens: int) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * tokens / top, 1)

    return Chart(
        [Point(b, x(b.turn), y(b.report.history_tokens), y(b.report.tokens.total), y(b.report.budget)) for b in builds],
        [(x(turn), f"{turn:,}") for turn in range(math.ceil(first / x_step) * x_step, last + 1, x_step)],
        [(y(tokens), _short(tokens)) for tokens in range(0, top + 1, y_step)],
        round(min((RIGHT - LEFT) / len(builds), _WIDEST_SLOT), 1),
    )


def _step(span: int, most: int) -> int:
    """The smallest round step that cuts `span` into at most `most` parts."""
    return next(step for power in range(20) for lead in (1, 2, 5) if (step := lead * int(10**power)) * most >= span)


def _short(tokens: int) -> str:
    return f"{tokens / 1e6:g}M" if tokens >= 1e6 else f"{tokens / 1e3:g}k" if tokens >= 1e3 else str(tokens)
