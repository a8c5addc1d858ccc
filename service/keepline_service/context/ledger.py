"""The ledger: a short record of each tool call, which stays when the call itself has left the window.

It knows no tool by name. Whether a call failed or changed something is read from everyday words.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from keepline_service.context.arguments import SHORT_CHARS, arguments_of, names_something
from keepline_service.context.exchanges import Exchange, Grouper
from keepline_service.facts.json_fields import snake_case
from keepline_service.facts.secrets import mask, masked
from keepline_service.model import Call, Message, Result
from keepline_service.text import clip

Outcome = Literal["ok", "changed", "failed", "unanswered"]

_MAX_ENTRIES = 400
_MAX_ARGUMENTS = 12
# How much is kept of a long argument, of a result and of a plan.
_OPENING_CHARS, _RESULT_CHARS, _PLAN_CHARS = 60, 100, 1500
# A result says how it went at its start or its end.
_VERDICT_CHARS = 500
# How much is kept of the text that ends in an exit code.
_BEFORE_EXIT_CHARS = 130
# A list of fewer items is no plan.
_PLAN_ITEMS = 3

_FAILURE = re.compile(
    r"""^\W{0,3}(?:error|fatal|failed|failure|(?-i:[\w.]*(?:Error|Exception)(?=:))|npm\ err)\b
    | \bexit(?:ed)?(?:\ with)?[\ _](?:code|status)\W{1,3}[1-9] | \b[1-9]\d*\ failed\b
    | "(?:error"\s*:\s*["{][^"}] | (?:ok|success)"\s*:\s*false | status"\s*:\s*"(?:error|fail))
    | command\ not\ found | no\ such\ file | permission\ denied | timed\ out | ^.{0,20}(?:失败|错误|出错)""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_CHANGES = re.compile(
    r"(?<![a-z./-])(?:create|write|edit|replace|insert|append|delete|remove|update|upgrade|install|migrate|migration|"
    r"send|book|cancel|refund|pay|transfer|commit|push|merge|deploy|apply|patch|move|rename|save|set|put|post|drop|add|"
    r"rm|mv|cp|mkdir|touch|chmod)(?![a-z/.])"
)
# Words in quotes are what a command looks for or prints, and not what it does.
_QUOTED = re.compile(r"""(?<=\s)(?:"[^"]*"|'[^']*')(?=\s)""")
_READS = re.compile(
    r"(?:view|read|get|list|show|search|find|fetch|query|look_?up|check|describe)(?![a-z])", re.IGNORECASE
)
_SAYS_CHANGED = re.compile(
    r"\b(?:created|edited|written|updated|deleted|removed|installed|applied|migrated|saved|sent|committed)\b|已(?:创建|修改|更新|删除)",
    re.IGNORECASE,
)
_LIST_ITEM = re.compile(r"^[ \t]*(?:\d{1,2}[.)、]|[-*] \[.\]|[-*•] |step \d)", re.IGNORECASE | re.MULTILINE)
_PLANNING = re.compile(
    r"(?<![a-z])(?:plan|steps|to-?dos?|checklist|tasks)(?![a-z])|\[[ x]\]|计划|步骤|待办", re.IGNORECASE
)


class Entry(Struct, frozen=True, array_like=True):
    # Of the exchange, and of the result, which is the one to fetch.
    seq: int
    result_seq: int
    day: str
    tool: str
    # Names and values. A short value is whole, and a long one is its opening.
    arguments: tuple[tuple[str, str], ...]
    outcome: Outcome
    # The line of the result that tells how it went.
    words: str

    @property
    def target(self) -> str:
        """What it acted on: the first argument that names something, such as a path or a command."""
        return next((value for _, value in self.arguments if names_something(value)), repr((self.tool, self.arguments)))

    @property
    def matters(self) -> bool:
        return self.outcome != "ok"


class Plan(Struct, frozen=True, array_like=True):
    seq: int
    day: str
    text: str
    # It calls itself a plan, as opposed to being any list that the agent wrote beside a call.
    explicit: bool


class Ledger(Struct, frozen=True, array_like=True):
    """Each checkpoint adds the calls since the last one, so it reaches further back than any build reads."""

    entries: tuple[Entry, ...] = ()
    plan: Plan | None = None

    @property
    def last_seq(self) -> int:
        return self.entries[-1].seq if self.entries else 0

    def updated(self, messages: Sequence[Message]) -> "Ledger":
        exchanges = Grouper(messages).exchanges
        settled = {entry.seq for entry in self.entries} - {e.seq for e in self.entries if e.outcome == "unanswered"}
        new = [exchange for exchange in exchanges if exchange.calls and exchange.seq not in settled]
        if not new:
            return self
        again = {exchange.seq for exchange in new}
        entries = [entry for entry in self.entries if entry.seq not in again]
        entries += [entry for exchange in new for entry in _entries(exchange)]
        # When there are too many, the oldest of the calls that only read something go first.
        entries.sort(key=lambda entry: (entry.matters, entry.seq))
        plans = [self.plan, *(_plan_in(one) for one in exchanges if not one.from_user and one.seq not in settled)]
        return Ledger(
            tuple(sorted(entries[-_MAX_ENTRIES:], key=lambda entry: entry.seq)),
            max(filter(None, plans), key=lambda plan: (plan.explicit, plan.seq), default=None),
        )

    def until(self, seq: int) -> "Ledger":
        """As it stands after a rewind to `seq`."""
        entries = tuple(entry for entry in self.entries if max(entry.seq, entry.result_seq) <= seq)
        return Ledger(entries, self.plan if self.plan and self.plan.seq <= seq else None)


def _entries(exchange: Exchange) -> Iterator[Entry]:
    day = exchange.messages[0].created_at.date().isoformat()
    calls = (call for message in exchange.messages for call in masked(message, ()).calls)
    for position, call in enumerate(calls):
        arguments = list(arguments_of(call).items())[:_MAX_ARGUMENTS]
        message, result = exchange.answers.get(position, (None, None))
        outcome, words = _outcome(call, arguments, result) if result else ("unanswered", "")
        # A long argument's opening is kept only when no short one says what the call was about.
        opening = 0 if any(names_something(value) for _, value in arguments) else _OPENING_CHARS
        kept = tuple((name, value if len(value) <= SHORT_CHARS else f"{value[:opening]}…") for name, value in arguments)
        yield Entry(exchange.seq, message.seq if message else exchange.seq, day, call.name, kept, outcome, words)


def _outcome(call: Call, arguments: list[tuple[str, str]], result: Result) -> tuple[Outcome, str]:
    text = result.text
    if len(text) > 2 * _VERDICT_CHARS:
        text = f"{text[:_VERDICT_CHARS]}\n…{text[-_VERDICT_CHARS:]}"
    text = mask(text).strip()
    opening = clip(text if len(text) <= _RESULT_CHARS else text.partition("\n")[0], _RESULT_CHARS)
    if failures := list(_FAILURE.finditer(text)):
        # An exit code says only that it failed. Another line, or else the text before the code, says why.
        if reasons := [one for one in failures if not one[0].lower().startswith("exit")]:
            return "failed", clip(text[text.rfind("\n", 0, reasons[-1].start() + 1) + 1 :], _RESULT_CHARS)
        return "failed", text if len(text) <= _RESULT_CHARS else f"…{text[: failures[0].end()][-_BEFORE_EXIT_CHARS:]}"
    if result.is_error:
        return "failed", opening
    asked = " ".join([snake_case(call.name), *(value.lower() for _, value in arguments if len(value) <= SHORT_CHARS)])
    # A tool that can do both is told by an argument which to do.
    reads = any(_READS.fullmatch(value) for _, value in arguments) or _READS.match(asked)
    if (_CHANGES.search(_QUOTED.sub(" ", asked)) and not reads) or _SAYS_CHANGED.search(opening):
        return "changed", opening
    return "ok", opening if len(text) <= _RESULT_CHARS else ""


def _plan_in(exchange: Exchange) -> Plan | None:
    """A list in the agent's own words, or in the arguments of a call that keeps a plan or a to-do list."""
    first = exchange.messages[0]
    day = first.created_at.date().isoformat()
    for call in exchange.calls:
        for name, value in arguments_of(call).items():
            is_list = value.startswith("[") or len(_LIST_ITEM.findall(value, 0, _PLAN_CHARS)) >= _PLAN_ITEMS
            if is_list and _PLANNING.search(f"{snake_case(call.name)} {name}"):
                return Plan(exchange.seq, day, mask(clip(value, _PLAN_CHARS)), explicit=True)
    prose = "\n".join(message.prose for message in exchange.messages)[: 2 * _PLAN_CHARS]
    items = list(_LIST_ITEM.finditer(prose))
    if len(items) < _PLAN_ITEMS:
        return None
    explicit = _PLANNING.search(prose, 0, items[0].end() + len("[ ] ")) is not None
    return Plan(exchange.seq, day, mask(clip(prose, _PLAN_CHARS)), explicit) if explicit or exchange.calls else None
