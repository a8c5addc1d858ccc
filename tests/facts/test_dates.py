import random
import time
from datetime import date, timedelta

import pytest

from keepline_service.facts.dates import resolve

WEDNESDAY = date(2026, 2, 25)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I'll call you Tomorrow at 5.", "02-26"),
        ("It goes out tonight", "02-25"),
        ("the day after tomorrow", "02-27"),
        ("You will have it by Friday.", "02-27"),
        ("on Monday", "03-02"),
        ("next Friday", "03-06"),
        ("Tuesday next week", "03-03"),
        ("last Friday", "02-20"),
        ("within 3 business days", "03-02"),
        ("Expect it in three to five working days", "03-04"),
        ("the next business day", "02-26"),
        ("in 3-5 days", "03-02"),
        ("in twenty-one days", "03-18"),
        ("in a week", "03-04"),
        ("within one month", "03-25"),
        ("Give us 24 hours", "02-26"),
        ("within 48h", "02-27"),
        ("within the hour", "02-25"),
        ("by 12 March", "03-12"),
        ("on Thursday, March 12th, 2026", "03-12"),
        ("by the 3rd.", "03-03"),
        ("by the end of the month", "02-28"),
        ("by the end of April", "04-30"),
        ("by end of next week", "03-08"),
        ("on 2026-04-03", "04-03"),
        ("by 25/03", "03-25"),
        ("I will check today and refund you by Friday.", "02-27"),
        ("The parcel of 20 February will be resent tomorrow.", "02-26"),
        ("明天给您回电", "02-26"),
        ("大后天", "02-28"),
        ("下周三", "03-04"),
        ("本周五之前", "02-27"),
        ("３个工作日内退款", "03-02"),
        ("1-3个工作日到账", "03-02"),
        ("两三天就能到", "02-28"),
        ("十五天内", "03-12"),
        ("24小时内联系您", "02-26"),
        ("月底前", "02-28"),
        ("下个月底", "03-31"),
        ("下个月5号", "03-05"),
        ("3月12日", "03-12"),
        ("三月十二号发货", "03-12"),
    ],
)
def test_a_date_is_counted_from_the_day_it_was_said(text, expected):
    assert resolve(text, WEDNESDAY) == date.fromisoformat(f"2026-{expected}")


@pytest.mark.parametrize(
    "text",
    [
        "I will refund $30.",
        "by 03/04",
        "03/04/2026",
        "by 31 February",
        "Monday or Tuesday",
        "We are open 24 hours a day, 24/7.",
        "within 5 days of receiving it",
        "It broke 3 business days ago",
        "Those 2 may be late",
        "It is on the 3rd floor",
        "Order 2026-11-2345",
        "支持7天无理由退货",
        "送到3号楼",
        "每周三",
        "3天前下的单",
    ],
)
def test_no_date_is_guessed(text):
    assert resolve(text, WEDNESDAY) is None


def test_the_turn_of_the_year_and_the_weekend():
    assert resolve("by 4 January", date(2026, 12, 28)) == date(2027, 1, 4)
    assert resolve("on 28 December", date(2027, 1, 4)) == date(2026, 12, 28)
    assert resolve("in a month", date(2026, 1, 31)) == date(2026, 2, 28)
    for start in (WEDNESDAY + timedelta(n) for n in range(7)):
        working = [day for n in range(1, 30) if (day := start + timedelta(n)).weekday() < 5]
        assert [resolve(f"in {n} business days", start) for n in range(1, 12)] == working[:11]


def test_any_text_is_read_in_linear_time():
    words = ["in ", "by ", "99", "0", "/", "-", "月", "日", "十", "内", "next ", "may ", "one ", "hundred ", "days "]
    text = "".join(random.Random(0).choices(words, k=30_000))
    started = time.process_time()
    assert resolve(text, date.max) is None
    assert time.process_time() - started < 2
