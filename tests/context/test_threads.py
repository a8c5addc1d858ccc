"""Builds for different sessions run in threads, and share only a meter."""

import sys
from concurrent.futures import ThreadPoolExecutor

from keepline_service.context.config import BuildConfig
from keepline_service.model import Settings
from keepline_service.tokens import meter, meter_for


def test_threads_that_count_different_pins_get_what_one_thread_gets(monkeypatch):
    monkeypatch.setattr(meter, "_COUNTS_KEPT", 4)
    shared = meter_for("gpt-4o")

    def room(number):
        return BuildConfig.of(Settings(system="Be brief. " * (number % 23)), [], shared).room

    expected, interval = list(map(room, range(800))), sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(room, range(800))) == expected
    finally:
        sys.setswitchinterval(interval)
    assert len(set(expected)) == 23
