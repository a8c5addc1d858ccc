"""Chooses among a turn's documents. A document is shown whole or not at all."""

from collections.abc import Sequence

from msgspec.structs import astuple, replace

from keepline_service.context.blocks import Line
from keepline_service.context.config import BuildConfig
from keepline_service.context.report import NO_ROOM, Omission
from keepline_service.model import Document

# A document with this score doubles the documents' share.
_SCORES_WELL = 0.75
# When the share is too small for any document, the best one may take this much of the room.
_BEST_ALONE = 3 / 4
_IDS_REPORTED = 50


def measure(documents: Sequence[Document], config: BuildConfig) -> list[Document]:
    """The documents best first, each with its cost under the config's meter."""
    measured = [_measured(document, config) for document in documents]
    return sorted(measured, key=lambda document: (not document.required, -document.score))


def _measured(document: Document, config: BuildConfig) -> Document:
    if document.meter == config.meter.name:
        return document
    line = config.writer.document(replace(document, tokens=0))
    return replace(document, tokens=line.tokens, meter=config.meter.name)


class Documents:
    def __init__(self, documents: Sequence[Document], config: BuildConfig) -> None:
        self._config = config
        distinct: dict[str, Document] = {}
        self._repeats = []
        for document in measure(documents, config):
            if (text := document.text.strip()) in distinct:
                self._repeats.append(document)
            else:
                distinct[text] = document
        self._required = [document for document in distinct.values() if document.required]
        self._optional = [document for document in distinct.values() if not document.required]
        self.required_tokens = sum(document.tokens for document in self._required)

    def claim(self) -> int:
        """The room that the window must leave for the optional documents."""
        settings, room = self._config.settings, self._config.room - self.required_tokens
        share = settings.shares.documents
        if not self._optional or not share:
            return 0
        # Recall has its share only on the turns that need it, and then takes it from the window.
        others = sum(astuple(settings.shares)) - share - settings.shares.recall
        if settings.mode == "auto" and self._optional[0].score >= _SCORES_WELL:
            share *= 2
        best = self._fitting(int(room * _BEST_ALONE))[:1]
        return sum(d.tokens for d in self._fitting(int(room * share / (share + others))) or best)

    def claim_with_state(self) -> int:
        """The same with the working state, unless that takes over half the room, and with the block's frame."""
        config = self._config
        claim = config.state_line.tokens if config.state_line and config.state_line.tokens <= config.room // 2 else 0
        claim += self.claim()
        return claim + config.writer.frame if claim and not self.required_tokens else claim

    def take(self, room: int) -> tuple[list[Line], list[str], list[Omission]]:
        """The required documents, and the best of the others that fit in `room`."""
        if not self._required and not self._optional:
            return [], [], []
        chosen = self._fitting(room) if self._config.settings.shares.documents else []
        taken = {document.text for document in chosen}
        left_out = [document for document in self._optional if document.text not in taken]
        omissions = [
            Omission("documents", "left_out", why, count=len(some), ids=tuple(d.id for d in some[:_IDS_REPORTED]))
            for why, some in ((NO_ROOM, left_out), ("it repeats another document", self._repeats))
            if some
        ]
        chosen = self._required + chosen
        return list(map(self._config.writer.document, chosen)), [document.id for document in chosen], omissions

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
