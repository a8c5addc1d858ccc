"""What is read from a message as it is written, with no model."""

from collections.abc import Sequence
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from keepline_service.facts import dates, secrets, speech, values
from keepline_service.facts.passage import MAX_QUOTE, Passage, head
from keepline_service.facts.statements import PERHAPS, Statement, is_question, read, statements
from keepline_service.facts.types import BUILT_IN, CONTACT_KEYS
from keepline_service.model import ADDITIONAL, NOBODY, SOMEONE_ELSE, FactRule, Message, Proposal, Subject

MAX_PROPOSALS = 240
# Below this score a sentence revises nothing, whatever words it shares with a fact.
LEAST_REVISING = 2 * PERHAPS

_MAX_STATEMENTS = 12
_KINDS = {fact_type.key: fact_type.kind for fact_type in BUILT_IN}
_MAX_CONTACTS = 8


class Reading(Struct, frozen=True):
    # Identifiers, contact details, amounts and whatever a session's own rules match.
    values: list[Proposal] = []
    # The sentences that state something or may revise something.
    statements: list[Statement] = []
    # The agent has just asked the user something, so a "no need" turns down an offer and takes nothing back.
    answers_a_question: bool = False


def read_message(message: Message, earlier: Sequence[Message], custom: Sequence[FactRule] = ()) -> Reading:
    """`earlier` holds the few messages before it, oldest first."""
    if message.role == "system" or message.role == "developer":
        return Reading()
    message = secrets.blanked(message, earlier)
    found: list[Proposal] = []
    said: list[Statement] = []
    if message.parts:
        found, said = _from_prose(message, earlier, custom)
    for result in message.new_results[: values.MAX_RESULTS]:
        if not result.is_error and len(found) < MAX_PROPOSALS:
            found += values.from_result(result.text, custom)
    if len(found) > 1:
        distinct: dict[object, Proposal] = {}
        for proposal in found:
            distinct.setdefault((proposal.kind, proposal.key, proposal.value, proposal.subject), proposal)
        found = list(distinct.values())[:MAX_PROPOSALS]
    asked = message.source == "user" and bool(said and earlier) and earlier[-1].source != "user"
    return Reading(found, said, asked and is_question(earlier[-1].prose[-MAX_QUOTE:]))


def proposal_of(statement: Statement, key: str, message: Message) -> Proposal:
    """A sentence as a fact of the type with that key."""
    kind = _KINDS[key]
    due = dates.resolve(statement.text, message.created_at.date()) if kind == "promise" else None
    return Proposal(kind, key, statement.text, statement.text, due=due)


def _from_prose(
    message: Message, earlier: Sequence[Message], custom: Sequence[FactRule]
) -> tuple[list[Proposal], list[Statement]]:
    source = message.source
    text = head(message.prose, values.MAX_PROSE)
    passage = Passage(text if source == "user" else speech.spoken(text))
    found = values.from_prose(passage, source, earlier, custom)
    if source == "tool":
        return found, []
    own_text = speech.own_words(passage.raw)
    own = passage if own_text == passage.raw else Passage(own_text)
    sentences = statements(own, agent=source != "user", calls_a_tool=bool(message.calls))
    said = list(islice((one for one in sentences if one.key or one.revises > LEAST_REVISING), _MAX_STATEMENTS))
    return _with_owners(found, own) if source == "user" else found, said


def _with_owners(found: list[Proposal], own: Passage) -> list[Proposal]:
    """Marks the contact details that are not the user's one current value."""
    owned: list[Proposal] = []
    claimed: set[str] = set()
    contacts = [one for one in found if one.key in CONTACT_KEYS and one.subject == NOBODY]
    for proposal in found:
        if proposal in contacts:
            subject = SOMEONE_ELSE
            if contacts.index(proposal) < _MAX_CONTACTS:
                subject = _owner(proposal, own, is_alone=len(contacts) == 1, has_one=proposal.key in claimed)
            if subject == NOBODY:
                claimed.add(proposal.key)
            proposal = replace(proposal, subject=subject)
        owned.append(proposal)
    return owned


def _owner(contact: Proposal, own: Passage, *, is_alone: bool, has_one: bool) -> Subject:
    """`NOBODY` for the user's current value. `has_one` means that the message has given that already."""
    start = own.text.find(contact.value) if contact.value in own.text else own.raw.find(contact.value)
    if start < 0:
        return SOMEONE_ELSE
    if contact.corrects:
        return NOBODY
    clause = None if is_alone else own.clause_at(start, start + len(contact.value))
    (said,) = read(own, [clause or own.trim(*own.sentence_at(start, start + 1))], agent=False)
    scores = said.scores
    # "Can you ring me on A?" gives a number. "Is A still on file?" only asks about one.
    only_asks = is_question(said.text) and max(scores["request"], said.revises) < PERHAPS
    if only_asks or scores["others"] > max(0, scores["additional"], scores["change"]):
        return SOMEONE_ELSE
    return ADDITIONAL if has_one or (scores["additional"] > 0 and contact.key != "name") else NOBODY
