"""Prometheus metrics. Every label takes its values from a fixed set."""

from collections.abc import Iterable

from prometheus_client import Counter, Gauge, Histogram

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)

call_seconds = Histogram("keepline_call_seconds", "Time to answer a call", ["method"], buckets=_SECONDS)
call_errors = Counter("keepline_call_errors", "Failed calls, by ErrorReason", ["method", "reason"])
database_up = Gauge("keepline_database_up", "Whether the last check reached Postgres")

builds = Counter("keepline_builds", "Contexts built")
steps = Counter("keepline_window_steps", "Builds that moved the window, and so missed the prompt cache")
context_tokens = Counter("keepline_context_tokens", "Tokens sent, by zone", ["zone"])
budget_pressure = Histogram(
    "keepline_budget_pressure",
    "Share of the budget taken by pins, tools, facts and state, which a checkpoint cannot free",
    buckets=(0.25, 0.5, 0.6, 0.75, 0.9, 1),
)
omissions = Counter("keepline_builds_omitting", "Builds that dropped or cut something", ["subject", "effect"])
uncovered = Counter("keepline_uncovered_builds", "Builds that left out messages not yet consolidated")
recall_fallbacks = Counter("keepline_recall_fallbacks", "Semantic or HyDE recalls that fell back to words")
verdicts = Counter("keepline_reply_verdicts", "CheckReply answers", ["action"])

worker_backlog = Gauge("keepline_worker_backlog_sessions", "Sessions that are due for consolidation")
worker_lag = Gauge("keepline_worker_lag_seconds", "Age of the oldest due message that is not consolidated")
worker_failures = Counter("keepline_worker_failures", "Failed jobs", ["cause"])
rules_only = Counter("keepline_rules_only_messages", "Messages that the extractor could not handle")
extracted = Counter("keepline_extracted_facts", "Facts that the extractor proposed", ["outcome"])
extractor_tokens = Counter("keepline_extractor_tokens", "Tokens that the extractor billed", ["direction"])

ALERTED_REASONS = ("BUDGET_EXCEEDED", "PINS_EXCEED_BUDGET", "DATABASE_UNAVAILABLE", "OVERLOADED", "INTERNAL")


def start_at_zero(counter: Counter, labels: Iterable[str]) -> None:
    """A series that is missing until its first event would hide that event from an alert on its increase."""
    for label in labels:
        counter.labels(label)


start_at_zero(verdicts, ("allow", "review", "block"))
start_at_zero(worker_failures, ("bad_reply", "outage", "embedding", "other"))
