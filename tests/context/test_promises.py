"""The context's promises, over random sessions, with no database."""

import json
import os
import random
from datetime import UTC, datetime

import pytest

from keepline_service.context.assemble import assemble
from keepline_service.context.layout import follow, start_afresh
from keepline_service.context.plan import Plan
from keepline_service.context.profiles import PROFILES
from keepline_service.context.state import Archive, Carry, Recall, View
from keepline_service.errors import BudgetError
from keepline_service.formats import parse
from keepline_service.model import Document, Settings, Utterance
from keepline_service.tokens import meter_for
from tests.support import providers, talk
from tests.support.rules import Facts

SYSTEM = "Never give the television away. 不得免单。"
SEEDS = int(os.environ.get("PROPERTY_SEEDS", 30))


class Conversation:
    """The assembler, driven as the service drives it."""

    def __init__(self, settings):
        self.settings, self.view, self.facts = settings, View(1), Facts()
        self.plan = Plan(settings, [], meter_for(settings.model))
        self.pins, self.window = [], None

    def append(self, raw):
        view, message = self.view, parse(json.dumps(raw))
        if message.role == "user":
            view.last_turn += view.user_seq != view.last_seq or not view.last_seq
            view.user_seq = view.last_seq + 1
        message.seq = view.last_seq = view.last_seq + 1
        message.turn, message.created_at = view.last_turn, datetime(2025, 5, 1 + message.seq // 20, tzinfo=UTC)
        self.facts.add(message, view.messages[-6:])
        view.messages.append(message)
        view.facts, view.last_fact = self.facts.active, self.facts.merge.last_id
        if message.pin:
            self.pins.append(message)
            self.plan = Plan(self.settings, self.pins, self.plan.meter)

    def build(self, rng):
        plan, view, layout = self.plan, self.view, None
        if self.window and self.window.plan is plan:
            layout = follow(plan, self.window.step, view, self.window)
            assert layout.window.wire == follow(plan, self.window.step, view).window.wire
        if layout is None or layout.stale:
            layout = start_afresh(plan, view, Archive(1, view.messages, view.facts, set(), [], rng.random() < 0.2))
        self.window = layout.window
        if layout.window.step.compressed and rng.random() < 0.3:
            old = rng.sample(view.messages, min(len(view.messages), 12))
            lines = tuple(plan.type.recalled(Utterance.of(m), m.text[:300]) for m in old)
            recall = Recall(view.user_seq, b"", lines, True, "")
            layout.add_recall(rng.choice([recall, layout.affordable(recall)]))
        return assemble(layout, Carry(), stepped=False, recall_note="")


def random_settings(rng, profile):
    return Settings(
        system=SYSTEM,
        profile=profile,
        model=rng.choice(["gpt-4o", "gpt-4o", "gpt-5", "qwen3"]),
        max_input_tokens=int(10 ** rng.uniform(2, 4.2)),
        mode=rng.choice(["auto"] * 5 + ["full", "window", "summary", "hybrid"]),
        tools=rng.choice([[], talk.TOOLS]),
        state=rng.choice([{}, {}, {"cart": ["x"] * rng.choice([1, 300])}]),
        max_raw_turns=rng.choice([0, 0, 0, 2]),
        max_tool_result_tokens=rng.choice([0, 0, 80]),
    )


def check(conversation, context):
    view, report, budget = conversation.view, context.report, conversation.settings.budget
    assert providers.count(context.body) <= report.tokens.total <= budget
    providers.check(context.body, conversation.settings.profile)

    text = providers.text_of(context.body)
    latest = [message for message in view.messages if message.seq == view.user_seq]
    required = [part for m in conversation.pins + latest for part in m.parts if isinstance(part, str)]
    required += [SYSTEM, *(d.text for d in view.documents if d.required)]
    assert all(part in text for part in required if part.strip())

    reported = {
        seq
        for omission in report.omissions
        if omission.subject in ("messages", "tool_result")
        for seq in range(omission.first_seq, omission.last_seq + 1)
    }
    for message in view.messages:
        pieces = [part for part in message.parts if isinstance(part, str)] + [r.text for r in message.results]
        assert message.seq in reported or all(piece in text for piece in pieces if piece.strip()), message.seq
    left_out = {name for omission in report.omissions for name in omission.ids}
    assert all(d.id in left_out or d.text in text for d in view.documents)
    assert (
        not conversation.settings.state or "working state" in text or "state" in {o.subject for o in report.omissions}
    )


@pytest.mark.parametrize("profile", PROFILES)
def test_every_context_fits_keeps_its_pins_is_accepted_and_reports_what_it_lacks(profile):
    built = compressed = refused = 0
    for seed in range(SEEDS):
        rng = random.Random(f"{profile}{seed}")
        conversation = Conversation(random_settings(rng, profile))
        for message in talk.awkward(rng, rng.choice([2, 15, 50])):
            conversation.append(message)
            if rng.random() < 0.5:
                continue
            sizes = rng.choice([[], [], [], [5, 300, 40, 2000]])
            documents = [Document(f"d{n}", f"policy {n} " + "clause " * n, rng.random(), n == 5) for n in sizes]
            conversation.view.documents = documents
            try:
                context = conversation.build(rng)
            except BudgetError as error:
                assert error.details["required"] > error.details["budget"] == conversation.settings.budget
                refused += 1
                continue
            check(conversation, context)
            built += 1
            compressed += context.report.window_start_seq > 1
    assert built > refused > 0 and compressed > built / 5


def test_the_budget_that_an_error_asks_for_is_enough():
    retried = 0
    for seed in range(60):
        rng = random.Random(seed)
        log, profile = talk.awkward(rng, 12), rng.choice(list(PROFILES))

        def build(budget, log=log, profile=profile, rng=rng):
            conversation = Conversation(Settings(system=SYSTEM, profile=profile, max_input_tokens=budget))
            for message in log:
                conversation.append(message)
            check(conversation, conversation.build(rng))

        try:
            build(90)
        except BudgetError as error:
            build(error.details["required"])
            retried += 1
    assert retried > 30
