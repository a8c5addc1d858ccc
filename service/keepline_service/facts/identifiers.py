"""Finds identifiers in prose, and what each one identifies."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

import phonenumbers

from keepline_service.facts import lexicon
from keepline_service.facts.cues import any_of
from keepline_service.facts.lexicon import COPULAS, FILLERS, KEY_OF, MARKERS, SELF_MARKING
from keepline_service.facts.passage import Mention, Passage

# In RE2 syntax, for text that keeps its case: true of every text that holds an identifier.
HINT = r"\d{3}|[A-Za-z][_-]?\d|\d[A-Za-z]|[A-Z]{5}|\S@\w|\d\d[ .-]\d\d[ .-]\d\d"

_MAX_LENGTH = 64
_LABEL_REACH = 90

_CANDIDATE = re.compile(
    r"""(?<![\wÀ-ɏ])(?=[\wÀ-ɏ.+%(-]{0,64}?[0-9@]|[A-Z]{2}|https?:)(?:
      (?P<url>https?://[!-~]++)
    | (?P<email>[\wÀ-ɏ.+%-]{1,64}+@[A-Za-z0-9-]{1,63}+(?:\.[A-Za-z0-9-]{1,63}+){1,5})
    | (?P<grouped>(?:
          \+\d{1,15}+(?:[ .-]?\(\d{1,4}\)\d{0,8}+)?(?:[ .-]\d(?=[ .-]\d\d))?(?:[ .-]\d{2,11}+){0,5}
        | \(\d{2,5}\)[ -]?\d{3,8}+(?:[ -]\d{3,4}+)?
        | 0\d(?:[ .]\d\d){4}
        | 0\d[ ]\d{4}[ ]\d{4}
        | \d{3}(?:[ ]\d\d){3}
        | \d{3}\.\d{3}\.\d{4}
        | \d{3,5}+(?:[ ]\d{3,8}+(?:-\d{4})?){1,5}(?:[ ]\d\d(?=[,;.](?!\d)|$))?
        | (?!ID|NO|IS|REF|TEL|PO|SN|USD|RMB|CNY|EUR|GBP)[A-Z]{2,3}[ ](?:\d{8,20}+|\d{4}(?:[ ]\d{3,5}+){1,4})
      )(?![\w:]))
    | (?P<word>[A-Za-z0-9]++(?:[_-][A-Za-z0-9]++)*+)
    )""",
    re.ASCII | re.VERBOSE,
)
_CHINESE_WORDS = " ".join(word for word in {*KEY_OF, *MARKERS, *COPULAS, *FILLERS} if lexicon.CJK.search(word))
_TOKEN = re.compile(rf"[a-z0-9]+|[!-~]|{any_of(_CHINESE_WORDS)}|[^ \t]")
_UNIT = any_of(lexicon.UNITS)
_NOT_A_CODE = re.compile(
    rf"""\d{{4}}-\d\d?-\d\d?(?:t\d+z?)?|\d\d?-\d\d?-\d{{4}}|(?:19|20)\d\d-(?:19|20)?\d\d
    | (?:\d{{1,5}}{_UNIT}?-(?:to-)?)?\d{{1,5}}-?{_UNIT}(?:-[a-z]+)*|\d{{1,4}}(?:-[a-z]{{3,}})+
    | \d+(?:x\d+)+[a-z]{{0,2}}|\d\d?h\d\d?m?|\d{{1,4}}(?:to|or|and)\d{{1,4}}|(?:mid|pre|post|under|over)-\d+s?
    | \d{{0,2}}(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)-?\d{{1,4}}
    | {any_of(lexicon.COMMON_TERMS)}-?\d{{1,3}}[a-z]{{0,3}}""",
    re.VERBOSE,
)
_QUANTITY_AFTER = re.compile(
    rf"[.:,]\d\d?\b|[.]\d|%| ?(?:{any_of(lexicon.UNITS_ZH)}(?![单号])|{any_of(lexicon.CURRENCY_WORDS)}\b)"
    rf"| {_UNIT}\b",
    re.ASCII,
)
_QUANTITY_BEFORE = re.compile(r"(?:[$€£¥]|usd|rmb|cny|eur|gbp|\d[.:]) ?$")
_UNPRONOUNCEABLE = re.compile(r"[^AEIOUY]{5}|Q[^U]|^[^AEIOUYS][^AEIOUYHLRW][^AEIOUY]|[JVXZ][^AEIOUYCPTZ]")
_LAST_DIGITS = re.compile(rf"(?:{'|'.join(lexicon.LAST_DIGITS)})(?: is| are|[是为 :*#\"])*\Z")
_ASKS_LAST_DIGITS = re.compile(lexicon.ASKS_LAST_DIGITS)
_OWNER = re.compile(rf"({any_of(lexicon.CARD_WORDS)})|{any_of(lexicon.PHONE_WORDS)}")
_LIST_JOINT = re.compile(lexicon.LIST_JOINT)
_GLUED = re.compile(r"([a-z]{3,12}?)(?:no|id)?(?=\d{5})")
_LABEL_AFTER = re.compile(r" (?:is|as) (?:my|the|your) (\w+) (?:number|id|code)|是我?的?(\w{2,3}?)单?编?号")
_CAMEL_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z]|ID)")
_ABOUT_A_PHONE = re.compile(lexicon.ABOUT_A_PHONE)
_ASKS_PHONE = re.compile(lexicon.ASKS_PHONE)
# Groupings that only phone numbers have, whether or not the number has been issued.
_PHONE_LAYOUT = re.compile(
    r"\+[1-9][\d ().-]{9,20}|(?:1-)?(?:\(\d{3}\) ?|\d{3}[.-])\d{3}[.-]\d{4}|0\d(?:[ .]\d\d){4}"
    r"|0\d{3,4} \d{3} ?\d{3}|0\d{1,2} \d{4} \d{4}"
)
_NON_DIGITS = re.compile(r"\D")


def identifiers(passage: Passage, limit: int, asked: Sequence[str] = ()) -> list[Mention]:
    """The identifiers among the first `limit` candidates. `asked` holds the keys that label bare answers."""
    found: list[Mention] = []
    matches = list(islice(_candidates(passage.text), limit))
    answers = _answers([match[0] for match in matches if match.lastgroup != "email"], asked)
    for match in matches:
        start, end = match.span()
        if match.lastgroup == "email":
            if match[0][-1].isalpha() and end - start <= 254:
                found.append(Mention("email", match[0], start, end))
            continue
        if (glued := _GLUED.match(passage.low, start, end)) and KEY_OF.get(glued[1], "identifier") != "identifier":
            key, start = KEY_OF[glued[1]], glued.end()
        else:
            expected = answers.get(match[0], "")
            # The answers to a question about two things are not a list of one kind.
            previous = found[-1] if found and not (expected and len(asked) > 1) else None
            key = _key(passage, start, end, previous, expected)
        if key:
            found.append(Mention(key, passage.text[start:end], start, end))
    return found


def labels(low: str) -> list[str]:
    """The keys that a text names, in order, as "what is your order number?" does."""
    tokens = _TOKEN.findall(low)
    keys = [key for index in range(len(tokens)) if (key := _named(tokens, index))]
    if _ASKS_LAST_DIGITS.search(low):
        return [key for key in keys if key not in ("phone", "account_number")] + [_last_digits_key(low)]
    return keys or (["phone"] if _ASKS_PHONE.search(low) else [])


def label_before(passage: Passage, start: int) -> str:
    """The key that the words or the field name just before a value give it, or nothing."""
    before = _CAMEL_HUMP.sub(" ", passage.text[max(0, start - _LABEL_REACH) : start])
    return _label(_TOKEN.findall(before.lower()))[0]


def label_of(name: str) -> str:
    """The key for a field name such as `退货单号`, or nothing."""
    return next((KEY_OF[token] for token in reversed(_TOKEN.findall(name)) if token in KEY_OF), "")


def is_code(word: str) -> bool:
    """Whether a word would be taken for an identifier with no label at all."""
    if len(word) < 5 or len(word) > _MAX_LENGTH:
        return False
    if word.isalpha():
        return 6 <= len(word) <= 12 and word.isupper() and _UNPRONOUNCEABLE.search(word) is not None
    digits = len(_NON_DIGITS.sub("", word))
    if word.lower() == word.upper():
        # Shorter numbers are quantities, round ones too, and 1000-2000 is a range.
        return digits >= (7 if word.isdigit() else 10) and not word.endswith("00000")
    if not digits or _NOT_A_CODE.fullmatch(word.lower()):
        return False
    # "for2" and "day-1" are slips and phrases.
    return digits >= 3 or word.isupper() or not word.strip("0123456789-").isalpha()


def _answers(words: list[str], asked: Sequence[str]) -> dict[str, str]:
    """The key that a question gives each word: by its shape, or else by its place."""
    if len(asked) <= 1:
        return dict.fromkeys(words, asked[0]) if asked else {}
    phones = [word for word in words if _is_phone(word)] if "phone" in asked else []
    rest = [word for word in words if word not in phones]
    keys = list(asked)
    if phones or not any(_fits("phone", word, marked=False) for word in rest):
        keys = [key for key in asked if key != "phone"]
    return dict.fromkeys(phones, "phone") | (dict(zip(rest, keys, strict=True)) if len(rest) == len(keys) else {})


def _candidates(text: str) -> Iterator[re.Match[str]]:
    for match in _CANDIDATE.finditer(text):
        word = match[0]
        if match.lastgroup == "word":
            if not 3 <= len(word) <= _MAX_LENGTH:
                continue
            if word.isalpha():
                if len(word) < 5 or not word.isupper() or word in lexicon.SHOUTED:
                    continue
            elif not _NON_DIGITS.sub("", word):
                continue
        if match.lastgroup != "url":
            yield match


def _key(passage: Passage, start: int, end: int, previous: Mention | None, expected: str) -> str:
    low = passage.low
    word = passage.text[start:end]
    numeric = word.lower() == word.upper()
    if numeric and _QUANTITY_BEFORE.search(low, max(0, start - 4), start):
        return ""
    before = low[max(0, start - _LABEL_REACH) : start]
    if len(word) <= 6 and word.isdigit() and _LAST_DIGITS.search(before[-50:]):
        return _last_digits_key(before)
    if numeric and len(word) < 8 and _QUANTITY_AFTER.match(low, end):
        return ""
    if word.isalpha() and not _stands_out(passage.text, start, end):
        return ""

    key, marked = _label(_TOKEN.findall(before))
    if not marked and not word.isdigit() and _NOT_A_CODE.fullmatch(low, start, end):
        return ""
    listed = previous and abs(len(previous.value) - len(word)) <= 4 and previous.key != "email"
    if previous and listed and _LIST_JOINT.fullmatch(low, previous.end, start):
        key, marked = previous.key, len(word) >= len(previous.value)
    if key and _fits(key, word, marked):
        return key
    if (after := _LABEL_AFTER.match(low, end)) and _fits(key := KEY_OF.get(after[1] or after[2], ""), word, True):
        return key
    if expected and _fits(expected, word, len(low) < len(word) + 24):
        return expected
    if numeric and (_is_phone(word) or _follows_talk_of_a_phone(word, before)):
        return "phone"
    return "identifier" if is_code(word) else ""


def _follows_talk_of_a_phone(word: str, before: str) -> bool:
    """As in "my number has changed, it's now 5550 1234". A phone that was bought has an order or a model too."""
    if not _ABOUT_A_PHONE.search(before) or not _fits("phone", word, marked=False) or _NOT_A_CODE.fullmatch(word):
        return False
    return all(KEY_OF.get(token, "phone") == "phone" for token in _TOKEN.findall(before))


def _stands_out(text: str, start: int, end: int) -> bool:
    """Whether a word in capitals is more than part of a shouted sentence."""
    around = text[max(0, start - 12) : start] + text[end : end + 12]
    return len(around) <= 8 or not around.isupper() or bool(lexicon.CJK.search(around)) or is_code(text[start:end])


def _last_digits_key(before: str) -> str:
    owners = list(_OWNER.finditer(before))
    if not owners:
        return "last_digits"
    return "card_last_digits" if owners[-1][1] else "phone_last_digits"


def _label(tokens: list[str]) -> tuple[str, bool]:
    """The key that the words before a value give it, and whether they call it an identifier outright."""
    marked = linked = phone_only = False
    key = ""
    index = len(tokens) - 1
    while index >= 0:
        token = tokens[index]
        if token in KEY_OF:
            if marked or token not in lexicon.NEED_MARKER:
                key = _noun_key(tokens, index)
                marked = marked or token in SELF_MARKING
                if phone_only and key != "phone":
                    key = ""
            break
        if token in MARKERS:
            marked = True
        elif token in COPULAS:
            linked = True
        elif token == "," or token == "\n":
            # "工单，编号…" and a label on a line of its own still lead to the value.
            if not (marked if token == "," else tokens[index - 1] == ":"):
                break
        elif token in lexicon.PHONE_FILLERS:
            phone_only = True
        elif token not in FILLERS:
            break
        elif token == "." and tokens[index - 1] not in ("no", "ref", "tel", "nr", "num"):
            return "", False
        index -= 1
    if key and (marked or not linked):
        return key, marked
    # "The tracking number for your order is …": the subject of the sentence outranks the nearest noun.
    if linked or marked or tokens[-1:] == [","]:
        for earlier in range(index, -1, -1):
            if tokens[earlier] in (".", "。", "!", "?", "\n", ";", "and", "but") or (
                tokens[earlier] in COPULAS and tokens[earlier] != "s"
            ):
                break
            if subject := _named(tokens, earlier):
                return subject, linked and tokens[earlier + 1 : earlier + 2] != [","]
    if not key and marked and any(token in ("id", "ids", "编号", "单号") for token in tokens[index + 1 :]):
        return "identifier", True
    return key, False


def _named(tokens: list[str], index: int) -> str:
    token = tokens[index]
    if token not in KEY_OF:
        return ""
    if token in SELF_MARKING or (index + 1 < len(tokens) and tokens[index + 1] in MARKERS):
        return _noun_key(tokens, index)
    return ""


def _noun_key(tokens: list[str], index: int) -> str:
    if tokens[index] in lexicon.DEFERRING and index:
        key = KEY_OF.get(tokens[index - 1], "identifier")
        if key != "identifier":
            return key
    return KEY_OF[tokens[index]]


def _fits(key: str, word: str, marked: bool) -> bool:
    """Whether a word has the shape of what its label announces."""
    if not key:
        return False
    numeric = word.lower() == word.upper()
    if key == "phone":
        return numeric and (5 if marked else 7) <= len(_NON_DIGITS.sub("", word)) <= 17
    if word.isalpha():
        return marked or is_code(word) or (len(word) == 6 and key == "booking_reference")
    if not numeric:
        return marked or is_code(word)
    if marked:
        return True
    if not word.isdigit():
        return is_code(word)
    return len(word) >= 5 or (len(word) == 4 and key in ("order_number", "ticket_number") and word[:2] != "20")


def _is_phone(word: str) -> bool:
    """With no label, a plain run of digits needs a trunk prefix or the form of a Chinese mobile."""
    if _PHONE_LAYOUT.fullmatch(word):
        return True
    if not 10 <= len(word) <= 22 or (word.isdigit() and word[0] != "0" and (len(word), word[0]) != (11, "1")):
        return False
    for region in lexicon.PHONE_REGIONS:
        try:
            number = phonenumbers.parse(word, region)
        except phonenumbers.NumberParseException:
            continue
        if phonenumbers.is_valid_number(number):
            return True
    return False
