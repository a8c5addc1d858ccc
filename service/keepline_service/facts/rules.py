"""The facts that are read from a message as it is written, with no model."""

from collections.abc import Sequence
from itertools import islice

from keepline_service.facts import values
from keepline_service.facts.passage import Passage, head
from keepline_service.facts.statements import statements
from keepline_service.model import FactRule, Message, Proposal

MAX_PROPOSALS = 240
_MAX_STATEMENTS = 12


def propose(message: Message, earlier: Sequence[Message], custom: Sequence[FactRule] = ()) -> list[Proposal]:
    """The facts in `message`. `earlier` holds the few messages before it, oldest first."""
    if message.role == "system" or message.role == "developer":
        return []
    found: list[Proposal] = []
    if message.parts:
        found += _from_prose(message, earlier, custom)
    for result in message.new_results[: values.MAX_RESULTS]:
        if not result.is_error and len(found) < MAX_PROPOSALS:
            found += values.from_result(result.text, custom)
    if len(found) < 2:
        return found
    distinct: dict[object, Proposal] = {}
    for proposal in found:
        distinct.setdefault((proposal.kind, proposal.key, proposal.value, proposal.subject), proposal)
    return list(distinct.values())[:MAX_PROPOSALS]


def _from_prose(message: Message, earlier: Sequence[Message], custom: Sequence[FactRule]) -> list[Proposal]:
    passage = Passage(head(message.prose, values.MAX_PROSE))
    source = message.source
    found = values.from_prose(passage, source, earlier, custom)
    if source != "tool":
        found += islice(statements(passage, agent=source != "user"), _MAX_STATEMENTS)
    return found
