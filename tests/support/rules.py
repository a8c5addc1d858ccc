"""The rules, run on messages as an append runs them, with no database."""

from msgspec.structs import replace

from keepline_service.facts.absorbing import Absorber
from keepline_service.facts.live import LiveFacts
from keepline_service.facts.merge import Merge
from keepline_service.facts.rules import proposal_of, read_message
from keepline_service.facts.types import fact_types


def propose(message, earlier, custom=()):
    """The values and the sentences that one message gives by itself."""
    reading = read_message(message, earlier, custom)
    return reading.values + [proposal_of(one, one.key, message) for one in reading.statements if one.key]


class Facts:
    """The facts of one session, which grow as numbered messages are added."""

    def __init__(self):
        self.merge = Merge(0, [], fact_types())
        self._absorber = Absorber(1, self.merge, LiveFacts(), [])

    def add(self, message, earlier):
        self._absorber.absorb(read_message(message, earlier), message)

    @property
    def active(self):
        known = {fact.ref: fact for fact in self.merge.added}
        return [replace(f, later=f.later_among(known)) for f in known.values() if f.status == "active"]
