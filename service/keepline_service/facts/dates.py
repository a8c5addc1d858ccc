"""The dates that a sentence gives, counted from the day on which it was said.

Weeks start on Monday, so "next Friday" is the Friday of next week. Business days skip weekends, but no holidays.
A range, such as "3-5 days", means its end.
"""

import re
from calendar import monthrange
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from typing import NamedTuple

from keepline_service.facts import numerals
from keepline_service.facts.passage import narrow

# A date with no year is the next such day, unless the last one is at most so many days ago.
_RECENT_DAYS = 31
_FRIDAY, _SUNDAY = 4, 6

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_WEEKDAYS_ZH = {name: day for day, name in enumerate("一二三四五六日")} | {"天": _SUNDAY}
_WHICH = {"next": 1, "下下": 2, "下": 1, "last": -1, "上": -1}
_NAMED_DAYS = {
    "day after tomorrow": 2,
    "day before yesterday": -2,
    **dict.fromkeys(("tomorrow", "tmrw", "明天", "明日", "明早", "明晚"), 1),
    **dict.fromkeys(("today", "tonight", "this morning", "this afternoon", "this evening", "eod"), 0),
    **dict.fromkeys(("end of day", "end of the day", "今天", "今日", "今晚", "今早", "今夜"), 0),
    **dict.fromkeys(("yesterday", "last night", "昨天", "昨日", "昨晚"), -1),
    "大后天": 3,
    "后天": 2,
    "前天": -2,
}

_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may(?! (?:be|have|not|take|need)\b)|june?|july?"
    r"|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b"
)
_WEEKDAY = r"(?:mon|tues|wednes|thurs|fri|satur|sun)day\b"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
_YEAR = r"(?:,? (?P<year>(?:19|20)\d\d)\b)?"
_COUNT = rf"(?:\d{{1,3}}|{numerals.ENGLISH})"
_RANGE_START = rf"(?:{_COUNT}(?: ?[-–~] ?| to | or ))??"
_COUNT_ZH = r"(?<![\d.一二两三四五六七八九十百])(?:\d{1,3}|[一二两三四五六七八九十]{1,3})"
_DAY_ZH = r"(?:\d\d?|[一二三四五六七八九十]{1,3})"
_UNIT_ZH = r" ?个?(?P<unit>工作日|自然日|天|日(?=之?内)|小时|分钟|周|星期|礼拜|(?<=个)月)"
_DEADLINE_BEFORE = re.compile(r"(?:\b(?:by|before|until|than|due)(?: on)?(?: the)? |最[晚迟]在?)$")
_DEADLINE_AFTER = re.compile(r"[之以]?[前内]")
# A length of time that is no deadline: a frequency, an age, a term, or counted from some other event.
_NOT_FROM_NOW_BEFORE = re.compile(r"(?:\b(?:every|for|last|past|open|first|once in) |[每第近]|过去|已经?|等了)$")
_NOT_FROM_NOW_AFTER = re.compile(r" (?:ago|old|before|after|of|from (?!now|today)|a day|a week|per)\b|前|了|无理由")


class Dated(NamedTuple):
    """Words that give a date. `day` is None when they could mean two days, or name one that does not exist."""

    start: int
    end: int
    day: date | None


def resolve(text: str, today: date) -> date | None:
    """The deadline or date that `text` gives. None if it gives none, or several and no one deadline among them."""
    low = narrow(text).lower()
    found = list(_dates(low, today))
    days = {one.day for one in [one for one in found if _is_deadline(low, one)] or found}
    if len(days) > 1:
        days = {day for day in days if day is None or day >= today}
    return days.pop() if len(days) == 1 else None


def dates_in(text: str, today: date) -> list[Dated]:
    return list(_dates(narrow(text).lower(), today))


def _dates(low: str, today: date) -> Iterator[Dated]:
    if not _HINT.search(low):
        return
    taken = bytearray(len(low))
    for pattern, read in _FORMS:
        for match in pattern.finditer(low):
            start, end = match.span()
            if any(taken[start:end]) or (read is _after and not _counts_from_now(match)):
                continue
            taken[start:end] = b"\1" * (end - start)
            try:
                yield Dated(start, end, read(match, today))
            except (ValueError, OverflowError):
                yield Dated(start, end, None)


def _is_deadline(low: str, found: Dated) -> bool:
    return bool(
        low.startswith("within", found.start)
        or _DEADLINE_BEFORE.search(low, max(found.start - 16, 0), found.start)
        or _DEADLINE_AFTER.match(low, found.end)
    )


def _counts_from_now(match: re.Match[str]) -> bool:
    before = _NOT_FROM_NOW_BEFORE.search(match.string, max(match.start() - 8, 0), match.start())
    return not before and not _NOT_FROM_NOW_AFTER.match(match.string, match.end())


def _calendar_day(match: re.Match[str], today: date) -> date:
    return _in_year(match["year"], _month(match["month"]), numerals.value_of(match["day"]), today)


def _month(name: str) -> int:
    return _MONTHS.index(name[:3]) + 1 if name[:3] in _MONTHS else numerals.value_of(name)


def _in_year(year: str | None, month: int, day: int, today: date) -> date:
    if year:
        return date(int(year) + (2000 if len(year) == 2 else 0), month, day)
    earliest = today - timedelta(_RECENT_DAYS)
    passed = (month, day) < (earliest.month, earliest.day)
    return date(earliest.year + 1 if passed else earliest.year, month, day)


def _slashed(match: re.Match[str], today: date) -> date | None:
    month, day = sorted((int(match["first"]), int(match["second"])))
    return _in_year(match["year"], month, day, today) if day > len(_MONTHS) or day == month else None


def _day_of_month(match: re.Match[str], today: date) -> date:
    day, which = numerals.value_of(match["day"]), match["which"]
    months = 1 if not which and day < today.day else _WHICH.get(which, 0)
    return _month_end(today, months).replace(day=day)


def _weekday(match: re.Match[str], today: date) -> date:
    name, which = match["weekday"], match["which"] or match.groupdict().get("week")
    day = _WEEKDAYS.index(name[:3]) if name.isascii() else _WEEKDAYS_ZH[name]
    ahead = day - today.weekday()
    if which == "last":
        return today - timedelta(-ahead % 7 or 7)
    if which in _WHICH or which in ("本", "这"):
        return today + timedelta(ahead + 7 * _WHICH.get(which, 0))
    return today + timedelta(ahead % 7)


def _end_of_period(match: re.Match[str], today: date) -> date:
    ahead = _WHICH.get(match["which"], 0)
    if match["period"] in ("month", "月"):
        return _month_end(today, ahead)
    if match["period"] in ("year", "年"):
        return date(today.year + ahead, 12, 31)
    return today + timedelta(_SUNDAY - today.weekday() + 7 * ahead)


def _end_of_named_month(match: re.Match[str], today: date) -> date:
    return _month_end(today, (_month(match["month"]) - today.month) % 12)


def _month_end(today: date, months: int) -> date:
    year, month = divmod(today.year * 12 + today.month - 1 + months, 12)
    return date(year, month + 1, monthrange(year, month + 1)[1])


def _named_day(match: re.Match[str], today: date) -> date:
    return today + timedelta(_NAMED_DAYS[match[0]])


def _after(match: re.Match[str], today: date) -> date:
    # 两三天 is "two or three days".
    written = re.sub("^[一二两三四五六七八](?=[二两三四五六七八九]$)", "", match["count"])
    count = 1 if written in ("a", "an", "the", "next") else numerals.value_of(written)
    unit = match["unit"]
    if unit.startswith(("business", "working", "工作日")):
        # A weekend counts as the Friday before it.
        weekday = min(today.weekday(), _FRIDAY)
        weeks, day = divmod(weekday + count, 5)
        return today + timedelta(7 * weeks + day - today.weekday())
    if unit in ("month", "月"):
        last = _month_end(today, count)
        return last.replace(day=min(today.day, last.day))
    if unit in ("minute", "min", "分钟"):
        return today
    if unit in ("hour", "hr", "h", "小时"):
        # The time of day is not known, so half a day or more counts as a day.
        return today + timedelta((count + 12) // 24)
    return today + timedelta(count * 7 if unit in ("week", "周", "星期", "礼拜") else count)


_HINT = re.compile(
    r"\d|day|night|morrow|tmrw|this |eod|end |week|month|hour|minute|[天日号周月年晚早夜]|星期|礼拜|小时|分钟"
)
_Reader = Callable[[re.Match[str], date], date | None]
# Where two forms overlap, the earlier one has the words.
_PATTERNS: list[tuple[str, _Reader]] = [
    (r"(?<![\w-])(?P<year>\d{4})[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)(?![\d-])", _calendar_day),
    (rf"\b(?:{_WEEKDAY},? (?:the )?)?{_DAY} (?:of )?{_MONTH}{_YEAR}", _calendar_day),
    (rf"\b(?:{_WEEKDAY},? )?{_MONTH}\.? (?:the )?{_DAY}{_YEAR}", _calendar_day),
    (rf"(?<!\d)(?:(?P<year>\d{{4}})年)?(?P<month>{_DAY_ZH}) ?月 ?(?P<day>{_DAY_ZH}) ?[日号]", _calendar_day),
    (r"(?<![\w/])(?P<first>\d\d?)/(?P<second>\d\d?)/(?P<year>\d{4}|\d\d)(?![\w/])", _slashed),
    # With no year, only after a preposition: 24/7 and 1/2 are no dates.
    (r"(?:(?<=by )|(?<=on )|(?<=before ))(?P<first>\d\d?)/(?P<second>\d\d?)(?P<year>)(?![\w/])", _slashed),
    (rf"\bend of {_MONTH}", _end_of_named_month),
    (rf"(?P<month>{_DAY_ZH})月[底末]", _end_of_named_month),
    (
        r"\b(?:within|in|takes?|allow) (?:about |around |up to |the next |the (?=next))?"
        rf"{_RANGE_START}(?P<count>{_COUNT}|an?|next|(?<=within )the(?= hour)) ?"
        r"(?:calendar )?(?P<unit>(?:business|working) day|day|week|month|hour|hr|h|minute|min)s?\b",
        _after,
    ),
    (rf"(?<![\w.]){_RANGE_START}(?P<count>{_COUNT}|next) (?P<unit>(?:business|working) day)s?\b", _after),
    (r"\b(?P<count>24|48|72) (?P<unit>hour)s\b", _after),
    (rf"(?P<count>{_COUNT_ZH}){_UNIT_ZH}(?:(?<=工作日)|(?=[之以]?[内后]|左右|就?[能会可]?(?:到|送达|发)))", _after),
    (rf"\b(?:(?P<which>next|last|this) (?:week )?)?(?P<weekday>{_WEEKDAY})(?: (?P<week>next) week)?", _weekday),
    (r"(?<![每一两])(?P<which>下下|[下上本这])?个?(?:周|星期|礼拜)(?P<weekday>[一二三四五六日天])(?!次)", _weekday),
    (r"\bend of (?:the |(?P<which>this|next) )?(?P<period>week|month|year)\b", _end_of_period),
    (r"\b(?P<which>this|next) (?P<period>week|month)(?:end)?\b", _end_of_period),
    (r"(?<!每)(?P<which>[下本这])?个?(?P<period>[月年])[底末]", _end_of_period),
    (rf"(?P<which>[下本这])个?月(?P<day>{_DAY_ZH})[日号]", _day_of_month),
    (r"(?P<which>下下|[下本这])个?(?P<period>周|星期|礼拜|月)", _end_of_period),
    (r"(?:(?<=by the )|(?<=on the ))(?P<which>)(?P<day>\d\d?)(?:st|nd|rd|th)(?! (?!at|or|and)[a-z])", _day_of_month),
    (r"(?<![\d月])(?P<which>)(?P<day>\d\d?)[日号](?=[之以]?前)", _day_of_month),
    ("|".join(rf"\b{name}\b" if name.isascii() else name for name in _NAMED_DAYS), _named_day),
]
_FORMS = [(re.compile(pattern, re.ASCII), read) for pattern, read in _PATTERNS]
