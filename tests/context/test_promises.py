"""The context's promises, over random sessions, with no database."""

import gc
import json
import os
import random
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from keepline_service.context.build import NeedHistory, NeedRecall, Supplied, build
from keepline_service.context.cache import BuildCache
from keepline_service.context.config import BuildConfig
from keepline_service.context.profiles import PROFILES
from keepline_service.context.state import BuildState, History, LogTail, Recall
from keepline_service.errors import BudgetError
from keepline_service.formats import parse
from keepline_service.model import Document, Settings, Utterance
from keepline_service.tokens import meter_for
from tests.support import providers, talk
from tests.support.rules import Facts

SYSTEM = "Never give the television away. 不得免单。"
SEEDS = int(os.environ.get("PROPERTY_SEEDS", 30))


class Conversation:
    """A log in memory, which answers what `build` asks for and carries its state from one build to the next."""

    def __init__(self, settings):
        self.settings, self.tail, self.facts = settings, LogTail(1), Facts()
        self.config = BuildConfig.of(settings, [], meter_for(settings.model))
        self.pins, self.state, self.cache = [], BuildState(), BuildCache()

    def append(self, raw):
        tail, message = self.tail, parse(json.dumps(raw))
        seq, from_user = tail.last_seq + 1, message.role == "user"
        turn = tail.last_turn + (from_user and (tail.user_seq != tail.last_seq or seq == 1))
        message = replace(message, seq=seq, turn=turn, created_at=datetime(2025, 5, 1 + seq // 20, tzinfo=UTC))
        self.facts.add(message, tail.messages[-6:])
        self.tail = replace(
            tail,
            last_seq=seq,
            last_turn=turn,
            user_seq=seq if from_user else tail.user_seq,
            last_fact=self.facts.merge.last_id,
            messages=[*tail.messages, message],
            facts=self.facts.active,
        )
        if message.pin:
            self.pins.append(message)
            self.config = BuildConfig.of(self.settings, self.pins, self.config.meter)

    def build(self, rng):
        seed = rng.random()
        built = self._build(self.cache, random.Random(seed))
        cold = self._build(BuildCache(), random.Random(seed))
        assert (built.body, built.report, built.state) == (cold.body, cold.report, cold.state), "the cache mattered"
        self.state = built.state
        return built

    def _build(self, cache, rng):
        config, tail, supplied = self.config, self.tail, Supplied()
        while True:
            match build(config, tail, self.state, cache, supplied):
                case NeedHistory():
                    assert supplied.history is None
                    facts = tail.facts if config.remembers else []
                    history = History(1, tail.messages, facts, awaits_model=rng.random() < 0.2)
                    supplied = replace(supplied, history=history)
                case NeedRecall(state=state):
                    assert supplied.recall is None
                    old = rng.sample(tail.messages, min(tail.last_seq, rng.choice([0, 0, 2, 12])))
                    lines = tuple(config.writer.recalled(Utterance.of(1, m), m.text[:300], 1) for m in old)
                    recall = Recall(tail.user_seq, config.fingerprint, lines, "")
                    supplied = replace(supplied, recall=recall, state=state)
                case built:
                    return built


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
    tail, report, budget = conversation.tail, context.report, conversation.settings.budget
    assert providers.count(context.body) <= report.tokens.total <= budget
    providers.check(context.body, conversation.settings.profile)

    text = providers.text_of(context.body)
    latest = [message for message in tail.messages if message.seq == tail.user_seq]
    required = [part for m in conversation.pins + latest for part in m.parts if isinstance(part, str)]
    required += [SYSTEM, *(d.text for d in tail.documents if d.required)]
    assert all(part in text for part in required if part.strip())

    reported = {
        effect: {
            seq
            for omission in report.omissions
            if omission.subject in ("messages", "tool_result") and omission.effect == effect
            for seq in omission.seqs or range(omission.first_seq, omission.last_seq + 1)
        }
        for effect in ("left_out", "shortened")
    }
    explained = {*reported["left_out"], *reported["shortened"], *report.recalled_seqs}
    for message in tail.messages:
        pieces = [part for part in message.parts if isinstance(part, str)] + [r.text for r in message.results]
        assert message.seq in explained or all(piece in text for piece in pieces if piece.strip()), message.seq
        assert message.role != "user" or message.results or message.seq not in reported["shortened"]
    assert not any(
        o.first_seq <= seq <= o.last_seq
        for seq in report.recalled_seqs
        for o in report.omissions
        if o.subject == "messages" and o.count > 1 and o.effect == "left_out"
    )
    if report.mode_reason == "the whole history fits":
        assert not reported["shortened"] and report.window_start_seq == 1
    left_out = {name for omission in report.omissions for name in omission.ids}
    assert all(d.id in left_out or d.text in text for d in tail.documents)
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
            conversation.tail = replace(conversation.tail, documents=documents)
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


def test_builds_leave_nothing_that_only_the_garbage_collector_can_free():
    def play(seed):
        rng = random.Random(seed)
        conversation = Conversation(random_settings(rng, rng.choice(list(PROFILES))))
        for message in talk.awkward(rng, 20):
            conversation.append(message)
            with suppress(BudgetError):
                conversation.build(rng)

    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        for seed in range(10):
            play(seed)
        gc.collect()
        assert not {type(one) for one in gc.garbage if type(one).__module__.startswith("keepline_service")}
    finally:
        gc.set_debug(0)
        gc.garbage.clear()


def test_the_budget_that_an_error_asks_for_is_enough():
    retried = 0
    for seed in range(60):
        rng = random.Random(seed)
        log, profile = talk.awkward(rng, 12), rng.choice(list(PROFILES))

        def build_at(budget, log=log, profile=profile, rng=rng):
            conversation = Conversation(Settings(system=SYSTEM, profile=profile, max_input_tokens=budget))
            for message in log:
                conversation.append(message)
            check(conversation, conversation.build(rng))

        try:
            build_at(90)
        except BudgetError as error:
            build_at(error.details["required"])
            retried += 1
    assert retried > 30
