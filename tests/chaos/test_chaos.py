"""Two replicas and two workers under load, while they and Postgres are killed, Postgres hangs and the model lies.

CHAOS_SEED fixes what is written and the order of the kills. How they interleave is up to the scheduler.
"""

import os
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import cycle, islice

import pytest

from keepline_service.store.embedded import embedded_postgres
from tests.chaos import checks, fleet, traffic, unreliable
from tests.support import stack
from tests.support.model import Model

pytestmark = pytest.mark.slow
SEED = os.environ.get("CHAOS_SEED", "1")
WRITERS = 6
# Past a call's deadline, and past the time after which a server gives up its connections.
PAUSE_SECONDS = (2, 8)


@pytest.mark.timeout(600)
def test_short(tmp_path):
    survive(tmp_path, kills=5, pauses=1, appends=900, sessions=4)


@pytest.mark.timeout(3600)
def test_full(tmp_path):
    survive(tmp_path, kills=300, pauses=10, appends=6_000, sessions=16)


def survive(folder, *, kills, pauses, appends, sessions):
    script, ledger = unreliable.Unreliable(SEED), traffic.Ledger()
    with ExitStack() as running:
        url, postgres = running.enter_context(embedded_postgres(folder)), fleet.Postgres(folder)
        settings = {
            "extractor_model": "unreliable",
            "extractor_base_url": running.enter_context(Model(script)).url,
            "extractor_timeout": unreliable.TIMEOUT_SECONDS,
            "idle_seconds": 1,
        }
        replicas = [running.enter_context(fleet.Supervised(url, "--no-worker")) for _ in range(2)]
        workers = [running.enter_context(fleet.Supervised(url, command="worker", **settings)) for _ in range(2)]
        with stack.eventually(lambda: replicas[0].running, 120).client() as client:
            budgets = traffic.open_sessions(client, sessions, ledger)

        writers = [traffic.Writer(f"writer{number}", SEED, replicas, budgets) for number in range(WRITERS)]
        victims = [("server", one.kill) for one in replicas] + [("worker", one.kill) for one in workers]
        plan = list(islice(cycle([*victims, ("postgres", postgres.kill)]), kills))
        plan += [("pause", partial(postgres.pause, seconds)) for seconds in islice(cycle(PAUSE_SECONDS), pauses)]
        started = time.monotonic()
        killed = storm(writers, plan, appends)

        script.calm, calmed = True, time.monotonic()
        postgres.wait()
        pending = "SELECT 1 FROM keepline.session_overview WHERE pending_messages > 0 OR worker_failures > 0"
        while stack.sql(url, pending):
            assert time.monotonic() - calmed < 400, "the backlog did not drain"
            time.sleep(0.5)
        drained = time.monotonic()

        for writer in writers:
            ledger.counts += writer.ledger.counts
            ledger.fullest = max(ledger.fullest, writer.ledger.fullest)
            ledger.deleted += writer.ledger.deleted
            ledger.removed |= writer.ledger.removed
            for name, batches in writer.ledger.acknowledged.items():
                ledger.acknowledged[name] += batches
        with stack.eventually(lambda: replicas[0].running, 120).client() as client:
            facts = audit(client, url, ledger)

    print(f"\nseed {SEED}: {calmed - started:.0f} s under fire, drained in {drained - calmed:.0f} s")
    for title, counts in {"kills": killed, "traffic": ledger.counts, "model": script.moods, "facts": facts}.items():
        print(f"{title}:", ", ".join(f"{number:,} {name}" for name, number in counts.most_common()))
    print(f"fullest context: {ledger.fullest:.1%} of its budget")

    faults = sum(len(one.faults()) for one in replicas + workers)
    assert not faults, "the faults are printed above"
    # A run in which none of this happened has shown nothing.
    assert ledger.counts["steps"] and ledger.counts["retries"] and ledger.counts["resent"]
    assert ledger.counts["rewinds"] and ledger.counts["deletes"]
    assert ledger.fullest > 0.7
    assert set(script.moods) == set(unreliable.MOODS)
    assert facts["rules"] and facts["model:unreliable"]


def storm(writers, plan, appends):
    """Kills are paced by acknowledged appends, so that each lands under load on a machine of any speed."""
    order, killed, stop = random.Random(f"{SEED} kills"), Counter(), threading.Event()
    order.shuffle(plan)

    def written():
        for future in futures:
            if future.done():
                future.result()
        return sum(writer.ledger.counts["appends"] for writer in writers)

    def wait_for_more_appends():
        goal = written() + appends // (len(plan) + 1) + 1
        stack.eventually(lambda: written() >= goal, 300)

    with ThreadPoolExecutor(len(writers)) as pool:
        futures = [pool.submit(writer.run, stop) for writer in writers]
        try:
            for kind, strike in plan:
                wait_for_more_appends()
                strike()
                killed[kind] += 1
                print(f"{killed.total()} of {len(plan)}: {kind}, after {written():,} appends", flush=True)
            wait_for_more_appends()
        finally:
            stop.set()
    for future in futures:
        future.result()
    return killed


def audit(client, url, ledger):
    """Returns how many facts each extractor stored."""
    extractors = Counter()
    for name, acknowledged in ledger.acknowledged.items():
        session = client.get_session(name)
        log = [(message.seq, message.to_dict()) for message in session.messages()]
        checks.log_is_as_acknowledged(log, acknowledged)
        facts = session.facts(history=True, own_only=True)
        checks.quotes_are_in_their_messages([(fact.origin_seq, fact.quote) for fact in facts], log)
        assert not [fact for fact in facts if fact.value.startswith((f"{unreliable.FORGED} ", unreliable.UNSEEN))]
        extractors.update(fact.extractor for fact in facts)

        query = "SELECT * FROM keepline.session_summaries WHERE session_id = $1 ORDER BY first_seq"
        covered = 0
        for summary in stack.sql(url, query, name):
            assert summary["first_seq"] > covered, "two workers stored the same batch"
            assert f"Paid {unreliable.FORGED}" not in summary["summary"]
            covered = summary["last_seq"]

    assert not [one.id for one in client.sessions() if one.id in ledger.deleted and one.last_seq]
    stored = "SELECT encode(carry, 'escape') FROM keepline.sessions UNION ALL SELECT quote FROM keepline.facts"
    left = {number for (text,) in stack.sql(url, stored) for number in traffic.OWN_NUMBER.findall(text)}
    assert not left & ledger.removed, "words that were rewound or deleted are still stored"
    return extractors
