"""Chooses the ledger's lines for the calls that have left the window."""

from collections import Counter
from typing import get_args

from keepline_service.context.blocks import Block, Line, LineWriter
from keepline_service.context.ledger import Entry, Ledger, Outcome
from keepline_service.context.selection import Selection


def ledger_lines(
    ledger: Ledger, writer: LineWriter, window: Selection, limit: int, detail_limit: int
) -> tuple[list[Line], list[int]]:
    """The lines that fit in `limit` tokens, and the seqs of the calls that found no room.

    Further calls on the same thing, and the words of results, are added only up to `detail_limit`.
    """
    gone = [entry for entry in ledger.entries if entry.seq not in window.kept]
    block = Block(writer)
    if gone and ledger.plan and (ledger.plan.seq not in window.kept or ledger.plan.seq in window.limits):
        block.add(writer.plan(ledger.plan), limit // 2)

    # A call that was made again with the same outcome has one line, the latest.
    times = Counter(_identity(entry) for entry in gone)
    entries = list({_identity(entry): entry for entry in gone}.values())
    entries.sort(key=lambda entry: (entry.matters, entry.seq), reverse=True)

    # First one line for each thing that was touched, what failed or changed it before what only read it.
    first: dict[tuple[str, str], Entry] = {}
    further = []
    for entry in entries:
        # A line with any outcome covers a mere read of the same thing.
        covering = (entry.outcome,) if entry.matters else get_args(Outcome)
        if not any((entry.target, outcome) in first for outcome in covering):
            first[entry.target, entry.outcome] = entry
        else:
            further.append(entry)

    def line(entry: Entry, *, brief: bool) -> Line:
        return writer.call(entry, times[_identity(entry)], brief=brief)

    listed = {entry: block.add(line(entry, brief=True), limit) for entry in first.values()}
    listed |= {entry: block.add(line(entry, brief=True), detail_limit) for entry in further}
    for entry in entries:
        if listed[entry]:
            block.swap(line(entry, brief=True), line(entry, brief=False), detail_limit)
    return block.lines, [entry.seq for entry in entries if not listed[entry]]


def _identity(entry: Entry) -> object:
    return entry.tool, entry.arguments, entry.outcome
