"""Chooses among a turn's documents. A document is shown whole or not at all."""

from collections.abc import Sequence

from msgspec.structs import astuple, replace

from keepline_service.context.blocks import Line
from keepline_service.context.plan import Plan
from keepline_service.context.report import NO_ROOM, Omission
from keepline_service.model import Document

_SCORES_WELL = 0.75
_IDS_REPORTED = 50


def measure(documents: Sequence[Document], plan: Plan) -> list[Document]:
    """The documents best first, each with its cost under the plan's meter."""
    measured = [
        document
        if document.meter == plan.meter.name
        else replace(document, tokens=plan.type.document(replace(document, tokens=0)).tokens, meter=plan.meter.name)
        for document in documents
    ]
    return sorted(measured, key=lambda document: (not document.required, -document.score))


class Shelf:
    def __init__(self, documents: Sequence[Document], plan: Plan) -> None:
        self._plan = plan
        distinct: dict[str, Document] = {}
        self._repeats = []
        for document in measure(documents, plan):
            if distinct.setdefault(document.text.strip(), document) is not document:
                self._repeats.append(document)
        self._required = [document for document in distinct.values() if document.required]
        self._optional = [document for document in distinct.values() if not document.required]
        self.required_tokens = sum(document.tokens for document in self._required)
        self.tokens = sum(document.tokens for document in distinct.values())

    def claim(self) -> int:
        """The room that the window must leave for the optional documents."""
        settings, room = self._plan.settings, self._plan.room - self.required_tokens
        share = settings.shares.documents
        if not self._optional or not share:
            return 0
        # Recall has its share only on the turns that need it, and then takes it from the window.
        others = sum(astuple(settings.shares)) - share - settings.shares.recall
        if settings.mode == "auto" and self._optional[0].score >= _SCORES_WELL:
            share *= 2
        best = self._fitting(room * 3 // 4)[:1]
        return sum(d.tokens for d in self._fitting(int(room * share / (share + others))) or best)

    def take(self, room: int) -> tuple[list[Line], list[str], list[Omission]]:
        """The required documents, and the best of the others that fit in `room`."""
        chosen = self._fitting(room) if self._plan.settings.shares.documents else []
        taken = set(map(id, chosen))
        left_out = [document for document in self._optional if id(document) not in taken]
        omissions = [
            Omission("documents", "left_out", why, count=len(some), ids=tuple(d.id for d in some[:_IDS_REPORTED]))
            for why, some in ((NO_ROOM, left_out), ("it repeats another document", self._repeats))
            if some
        ]
        chosen = self._required + chosen
        return list(map(self._plan.type.document, chosen)), [document.id for document in chosen], omissions

    def _fitting(self, room: int) -> list[Document]:
        """Lower scores leave first, but one that is too large even alone does not keep the others out."""
        chosen, left = [], room
        for document in self._optional:
            if document.tokens > room:
                continue
            if document.tokens > left:
                break
            chosen.append(document)
            left -= document.tokens
        return chosen


def turn_claim(plan: Plan, shelf: Shelf | None) -> int:
    """The room that the window must leave for the working state and the optional documents."""
    claim = plan.state.tokens if plan.state and plan.state.tokens <= plan.room // 2 else 0
    claim += shelf.claim() if shelf else 0
    return claim + plan.type.frame if claim and not (shelf and shelf.required_tokens) else claim
