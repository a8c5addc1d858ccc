"""Finds the secrets that one text gives away by itself: by a label, or by a form that nothing else has."""

import json
import re
from collections.abc import Iterator
from itertools import islice

import re2
from stdnum import luhn
from stdnum.cn import ric
from stdnum.us import ssn

from keepline_service.facts import identifiers, lexicon
from keepline_service.facts.cues import Cues, any_of
from keepline_service.facts.passage import Passage, Span, narrow

# In the syntax that RE2 and `re` share. A space also stands for the joints of `api_key`, `api-key` and `apiKey`.
_LABELS = {
    "phrase": "pass phrase|(?:seed|recovery|secret) phrase|mnemonic|助记词",
    "code": "(?:verification|verify|security|auth|authentication|authenticator|authori[sz]ation|login|sign in|sms"
    "|text|2fa|mfa|two factor|one time|otp|reset|recovery|backup|digit) (?:pass)?codes?|t?otp|2fa"
    "|[验驗][证證][码碼]|校验码|动态码|短信码|安全码",
    "password": "(?:pg)?pass (?:word|wd|code)|pwd|pw|pass|密[码碼]|口令"
    "|security answer|answer to (?:my|the|your) security question|密保答案",
    "pin": "m?pin",
    "cvv": "cv[vcn]2?|csc|(?:three|3) digits on the back|背面[后的]?[三3]位数?",
    "key": "(?:api|access|secret|private|auth|signing|encryption|master|app|account|license) key|secret|token"
    "|credentials?|bearer|authorization|[密秘私][钥鑰]|令牌",
    "national_id": "ssn|social security|my social|social insurance|national insurance|nino|ni number"
    "|national id(?:entity)?"
    "|passport|(?:id|identity) card|(?:resident|citizen|tax|government) id|driv(?:er'?s?|ing) licen[cs]e|aadhaa?r"
    "|nric|hkid|dni|cpf|itin|身份[证證]件?|身分證|[护護]照|证件号|社保卡?号|驾驶证|驾照",
    "card": "card|cc|visa|mastercard|amex|卡[号號]|[银銀]行卡|信用卡|借记卡|储蓄卡",
}
_LABELS = {kind: words.replace(" ", "[ _-]?") for kind, words in _LABELS.items()}
# A code with no other name is a one-time code if it came by message, or has the usual six digits.
_SENT_CODE = (
    r"(?:the|my|your|a) code(?: (?:that )?(?:you|we|i|they)(?: just|'ve| have)? (?:sent|texted|e-?mailed|got|received)"
    r"| (?:from|in|on) (?:the|my|your) (?:text|sms|phone|app|authenticator))"
)
_LABELS["code"] += f"|{_SENT_CODE}"
_LABELS["six_digits"] = "(?:the|my|your|that|a|enter|^) ?code|短信[,，]?(?:里的|上的)?码"
_VENDOR_KEY = (
    r"(?:sk-|[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|hf_|npm_|pypi-|AIza|ya29\.|SG\.)"
    r"[\w.-]{15,}[\w-]|A[KS]IA[A-Z0-9]{16}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"
)
_TO_SIGN_IN = r"\b(\d{4,8}) to (?:verify|log ?in|sign ?in|authenticate)\b"
_NINO = r"[A-CEGHJ-PR-TW-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-D]"
# Cards are spoken of far more often than their numbers are given, so for them the number is the hint.
# A bare "pass" is a verb or a line of Python, so it counts only with a value assigned to it.
_HINTED_LABELS = "|".join(words for kind, words in _LABELS.items() if kind != "card").replace("|pass|", "|")
_HINT_PATTERNS = {
    "label": [
        rf"(?i:{_HINTED_LABELS.replace('[ _-]?', '[^a-z]?')})(?:[^a-z]|$)",
        r"[码碼证證照号號令钥牌][a-z]|(?i:pass.?[:=])",
    ],
    "number": [r"\d(?:[ .\x{a0}\x{3000}-]{0,2}\d){12}|\d{3}-\d\d-\d{4}", _NINO],
    "format": [_VENDOR_KEY, "PRIVATE KEY", r"://[^\s/@]*:[^\s/@]+@", r" (?:-u|--user) \S+:", _TO_SIGN_IN],
    # Full-width forms, and JSON's escapes for them and for a character of each Chinese label.
    "disguised": [
        r"[０-９Ａ-Ｚａ-ｚ]|(?i:\\uff1\d|\\u00a0)",
        *(f"(?i:{re.escape(json.dumps(character)[1:-1])})" for character in "码碼证證照令钥鑰词背保"),
    ],
}
_HINTS = Cues(_HINT_PATTERNS)
_ANY_HINT = re2.compile("|".join(pattern for group in _HINT_PATTERNS.values() for pattern in group).encode())
# How many bytes either side of a hint may hold its secret.
_BEFORE_HINT, _AFTER_HINT = 80, 240
_PIECE_CHARS = 4096
_LABEL = re.compile(
    # Every label has a letter among its first three characters, so a run of figures is passed over quickly.
    r"(?=[\0-@]{0,2}+[^\0-@])"
    r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z])|(?=[^ -~]))(?i:"
    + "|".join(f"(?P<{kind}>{words})" for kind, words in _LABELS.items())
    + r")(?:(?![A-Za-z])|(?<![ -~]))",
    re.ASCII,
)
# Words before a label that make it something else: a page token, a loyalty card, a pickup PIN.
_HARMLESS = re.compile(
    r"(?:page|next|continuation|cursor|sync|loyalty|member|membership|rewards?|library|sim|boarding|bus|day|season"
    r"|pick-?up|collection|会员|积分|取件|取货|提货)[ _-]?$"
)
_HARMLESS_CARD = re.compile(rf"{_HARMLESS.pattern.removesuffix('$')}(?:card|卡)(?:number|no|is|[\W_号是为]){{0,12}}$")
_FORMAT = re.compile(
    rf"(?<![\w-])({_VENDOR_KEY})"
    r"|(-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,8}-----(?:[\w\s+/=:,]|-(?!-))*+(?:-----END [A-Z ]{1,40}-----)?)"
    r"|://[^\s/@:]{0,100}+:(?![$<{*])([^\s/\"]{1,200})@"
    r"|\bcurl [^\n]{0,200}?(?<= )(?:-u|--user) [\w.@-]{1,100}+:(?![$<{*\[])([^\s\"']{1,200})"
    rf"|\b(?i:use|enter) {_TO_SIGN_IN}",
    re.ASCII,
)
_NUMBER = re.compile(
    r"(?<![\w+])(?<!\d[.-])(?:\d{17}[\dXx]|\d{13,19}|\d{6}[ -]\d{8}[ -]\d{3}[\dXx]|\d{3}-\d\d-\d{4}"
    rf"|\d{{4}}[ -]\d{{6}}[ -]\d{{4,5}}|(?P<fours>\d{{4}}(?:[ .-]{{1,2}}\d{{4}}){{3}})(?:[ -]\d{{1,3}}(?![\d/]))?"
    rf"|(?P<nino>{_NINO}))(?!\w)",
    re.ASCII,
)
_ISSUED = re.compile(r"(?:4|5[0-8]|2[2-7]|35)\d{14,15}|4\d{12}|3[47]\d{13}|3[068]\d{12}|6\d{15,18}")
_RESIDENT_ID_CHARS = 18
# The expiry date and the code that are typed after a card's number.
_CARD_DETAILS = re.compile(
    r"[^\d]{1,30}?(\d\d? ?/ ?\d\d(?:\d\d)?)(?![\d/])(?:[ ,;|/]{1,3}(?:code:? )?(\d{3,4})(?!\d))?"
)

# What leads from a label to its value. The first is the shortest way, as in "PIN 4821" and `"otp_code": "1"`.
_MARKER = r"(?:[ _-]?(?:number|num|no\b\.?|code|value|id|#|confirmation|hash)|号码?|號碼?|码)?"
_MARKS = r"[\s:=>*,(\[【「—–-]{0,12}+"
# Words that say which one is meant, as in "the PIN for my card". After "passport", "fee" starts another subject.
_WHICH_ONE = (
    r"(?:,? (?:for|of|on|in|at|to|from|with|that|which|i|me|you|we|they|he|she|it|has|had|should|will|would|must|might"
    r"|here|below|again|now|\w+ly|used|sent|received|shown|given|provided|(?:re)?set(?= to)|changed)\b(?:'\w+)?"
    r"(?: (?!and |but )[\w'@.-]{1,30}+(?<!\.)){0,5}?)"
)
_LINKS = [
    re.compile(link, re.ASCII | re.IGNORECASE)
    for link in (
        rf"{_MARKER}(?:[\"'`](?=\]? ?[:=]))?\]?(?:: \{{\s*\"number\")?{_MARKS}(?:(?:bearer|basic) )?",
        rf"{_MARKER}{_WHICH_ONE}?(?:, [a-z ]{{1,30}},)?"
        rf"(?: (?:is|was|are|be|to|as|from|reads|says)(?:n't| not)?|,? it's|'s)\b"
        rf"(?: (?:now|just|still|actually|set to|changed to))?{_MARKS}",
        rf"{_MARKER}{_WHICH_ONE}(?::|,(?= \S+,)){_MARKS}",
        rf"{_MARKER} ?,?(?:(?![号锁箱费])[\u4e00-\u9fff]){{0,8}}?,?"
        rf"(?:[是为為:]|[改设换置][成为]了?|收到了,是?){_MARKS}",
        r"\",\s*\"value\": ?",
    )
]
# "To" leads to a new value after these words, and otherwise to where it was sent.
_CHANGING = re.compile(r"chang|set\b|updat|switch", re.IGNORECASE)
# What leads from one value to another of its kind: the next in a list, or the one that replaces it.
_NEXT_VALUE = re.compile(
    r"\",\s*(?=\"[^\"]*+\"\s*[,\]])|[\"']?(?: to |(?: any ?more)?,? (?:and |but )?(?:now )?"
    r"(?:it's|it is|the new one is) (?:now )?)"
)
_MAX_VALUES = 24
_LINK_BACK = re.compile(
    r"(?:,? (?:is|was|as|that's|that is) (?:(?:my|the|your|our) (?:[\w-]+ ){0,2})?"
    r"| ?,?[这就]?[是为][\u4e00-\u9fff]{0,5}| ?\()$",
    re.ASCII,
)
_LAST_VALUE = re.compile(r"(?:\d{3,4}(?:[ -]\d{3,4})+|[!-~]+)$")
_NO_QUANTITY = (
    rf"(?![\w@]|[.:/-]\d|,\d{3}\b| for \d+%"
    rf"|[ -]?(?:digit|char|minute|second|times|位|{any_of(lexicon.UNITS_ZH)}(?![证钟])))"
)
_SHAPES = {
    kind: re.compile(rf"[\"'`]?({shape}){_NO_QUANTITY}", re.ASCII)
    for kind, shape in {
        "code": r"\d{3,4}[ -]\d{3,4}|\d(?:[ -]\d){3,7}|\d\d(?: \d\d){2}|\d{3,10}"
        r"|(?=[A-Za-z-]{0,9}\d)(?=[\d-]{0,9}[A-Za-z])[A-Za-z\d]{1,10}-?[A-Za-z\d]{3,10}",
        "six_digits": r"\d{3}[ -]?\d{3}",
        "pin": r"\d{4,8}|\d(?:[ -]\d){3,7}",
        "cvv": r"\d{3,4}",
        "key": r"(?=[\w.+/~-]{0,40}\d|[A-Za-z]{24})(?![\w.]{1,80}+[(\[]|[a-z_\d]+(?:\.[a-z_]+)+\b)"
        r"[\w+/~-][\w.+/~-]{6,2000}[\w+/~-]={0,2}",
        "national_id": r"(?=(?:[A-Za-z .-]{0,5}\d){5})(?!\d{4}-\d\d-\d\d\b)(?:[A-Za-z]{1,5}|[A-Z]{1,2} )?"
        r"\d[A-Za-z\d]{0,19}+(?:[ .-]\d{1,8}+){0,5}(?:[Xx]|[ -]?[A-Z]\b|\(\w\))?",
        "card": r"\d(?:[ .-]{0,2}\d){12,18}",
    }.items()
}
_QUOTED = re.compile(r"\"([^\"\n]{1,200}+)\"|'([^'\n]{1,200}+)'|`([^`\n]{1,200}+)`")
_PASSWORD = re.compile(r"(?:(?![\"`]|,[^!-~]|&\w+=|</)[!-~]){1,200}+")
_PHRASE = re.compile(r"[a-z]{3,12}+(?: [a-z]{3,12}+){3,23}")
_SPELLED_DIGITS = re.compile("[零〇一幺二两三四五六七八九]{4,10}")
_PLAIN_WORD = re.compile(r"[A-Za-z][a-z]*(?:['-][a-z]+)*|[A-Z]+")
# Source code, placeholders, links and measures, which stand where a password could.
_NOT_A_PASSWORD = re.compile(
    r"[a-z_][a-z\d_.]*\([a-z_]*"
    r"|[A-Za-z_][A-Za-z_.]*(?:[(\[].*|\.[A-Za-z_]+)"
    r"|[A-Za-z]*(?:_[A-Za-z]+)+|[a-z]+(?:[A-Z][a-z]+)*(?:Password|Pwd)"
    r"|\$[A-Z_]+|\$[{(].*|[<{\[%/].*|[\W_x]+|https?:.*|[\w.+-]+@[\w-]+\.[a-z.]+|\d\d?-\w+|\d{4}-\d\d-\d\d|secret\]"
    r"|(?:[a-z]+[_.])+password[12]"
)
# `password_hash.html` and `password2` are one name, whereas "PIN4821" has a value.
_SAME_WORD = re.compile(r"[A-Za-z_](?!\d{3})[\w.]", re.ASCII)
_CLAUSE_END = re.compile(r"[.,;!)]?(?: *(?:\n|$)| and\b| but\b)|[.,;!]|[^ -~]")
_ESCAPE = re.compile(r"\\(?:u[0-9a-fA-F]{4}|[nrt\"\\/])")
_ESCAPED = {"n": "\n", "r": "\n", "t": " "}


def hints(text: str) -> set[str]:
    """What kinds of search are worth making. Empty for nearly every text."""
    try:
        found = _HINTS(text)
    except UnicodeEncodeError:
        found = _HINTS(narrow(text))
    if "disguised" in found:
        return {"label", "number", "format"}
    return found | {"label"} if "number" in found else found


def around_hints(text: str) -> str:
    """Only the stretches of a text that may hold a secret, which are far quicker to read than all of it."""
    if len(text) <= _AFTER_HINT:
        return text
    data = text.encode(errors="replace")
    stretches = []
    done = 0
    for hint in _ANY_HINT.finditer(data):
        start = max(done, hint.start() - _BEFORE_HINT)
        gap = b"\n" if start > done else b""
        done = hint.end() + _AFTER_HINT
        stretches += [gap, data[start:done]]
    return b"".join(stretches).decode(errors="ignore")


def _hinted(pattern: re.Pattern[str], hint: str, text: str) -> Iterator[re.Match[str]]:
    """The pattern's matches. Of a long text, only the pieces that have the hint in or beside them are searched."""
    # A search that began inside the last match could join its end to the start of the next one, and so hide that.
    last_match_end = 0
    for start in range(0, len(text), _PIECE_CHARS):
        end = start + _PIECE_CHARS
        if len(text) <= _PIECE_CHARS or hint in hints(text[max(start - _AFTER_HINT, 0) : end + _AFTER_HINT]):
            for match in pattern.finditer(text, max(start, last_match_end), end + _AFTER_HINT):
                if match.start() >= end:
                    break
                last_match_end = match.end()
                yield match


def unescaped(text: str) -> tuple[Passage, list[int] | None]:
    """The text with JSON's escapes read, and where each of its characters began, unless none has moved."""
    if "\\" not in text:
        return Passage(text), None
    pieces: list[str] = []
    origins: list[int] = []
    done = 0
    for match in _ESCAPE.finditer(text):
        code = match[0][1:]
        pieces += text[done : match.start()], chr(int(code[1:], 16)) if code[1:] else _ESCAPED.get(code, code)
        origins += range(done, match.start() + 1)
        done = match.end()
    origins += range(done, len(text) + 1)
    return Passage("".join(pieces) + text[done:]), origins


def formatted(passage: Passage) -> Iterator[Span]:
    """Vendors' keys, private keys and the passwords in URLs."""
    for match in _FORMAT.finditer(passage.text):
        # "sk-learn-compatible-estimators" has the prefix, but neither digits nor capitals.
        if not match[1] or not match[1].islower() or any(map(str.isdigit, match[1])):
            yield match.span(match.lastindex or 0)


def numbers(passage: Passage) -> Iterator[Span]:
    """What passes the checks for a card or a national id, and is not labelled as something else."""
    for match in _hinted(_NUMBER, "number", passage.text):
        for start, end in (match.span(), match.span("fours")):
            if start >= 0 and (match["nino"] or _passes_check(passage.text[start:end])):
                # A resident id is checked by place and date of birth too, which outweighs a label as vague as "id".
                vague = identifiers.label_before(passage, start) == "identifier"
                if not is_reference(passage, start) or (vague and ric.is_valid(match[0])):
                    yield start, end
                break


def card_details(passage: Passage, secret: Span) -> Iterator[Span]:
    """The expiry date and the code that follow, if the secret is a card's number."""
    if _SHAPES["card"].fullmatch(passage.text, *secret) and (match := _CARD_DETAILS.match(passage.text, secret[1])):
        yield from (match.span(group) for group in (1, 2) if match[group])


def is_reference(passage: Passage, start: int) -> bool:
    """Whether the value there is labelled as an order's number or the like."""
    if _HARMLESS_CARD.search(passage.low, max(0, start - 40), start):
        return True
    return identifiers.label_before(passage, start) not in ("", "account_number", "user_id")


def labelled(passage: Passage) -> Iterator[Span]:
    text, low = passage.text, passage.low
    for label in _hinted(_LABEL, "label", text):
        kind, (start, end) = label.lastgroup or "", label.span()
        if _HARMLESS.search(low, max(0, start - 14), start):
            continue
        for pattern in _LINKS:
            if (link := pattern.match(text, end)) and (span := _value_after(kind, label[0], link)):
                yield from islice(_values_from(kind, text, span), _MAX_VALUES)
                break
        else:
            back = _LINK_BACK.search(low, max(0, start - 40), start)
            last = back and _LAST_VALUE.search(text, max(0, back.start() - 80), back.start())
            if last and (span := value_at(kind, text, last.start())) and not is_reference(passage, span[0]):
                yield span


def kinds_named(text: str) -> set[str]:
    """The kinds of secret that a narrowed text speaks of."""
    return {
        label.lastgroup or ""
        for label in _LABEL.finditer(text)
        if not _HARMLESS.search(text[max(0, label.start() - 14) : label.start()].lower())
    }


def value_at(kind: str, text: str, start: int, *, plain: bool = False) -> Span | None:
    """The secret of that kind which begins there. With `plain`, an ordinary word may be a password."""
    if kind in ("password", "pin", "code") and (match := _SPELLED_DIGITS.match(text, start)):
        return match.span()
    if kind in _SHAPES:
        match = _SHAPES[kind].match(text, start)
        return match.span(1) if match else None
    if kind == "phrase" and plain and (match := _PHRASE.match(text, start)):
        return match.span()
    if match := _QUOTED.match(text, start):
        start, end = match.span(match.lastindex or 0)
    elif match := _PASSWORD.match(text, start):
        end = start + len(match[0].rstrip(".,;:?)}'*"))
    else:
        return None
    word = text[start:end]
    if len(word) < 4 or _NOT_A_PASSWORD.fullmatch(word):
        return None
    if _PLAIN_WORD.fullmatch(word.rstrip("!")) or " " in word:
        word = word.rstrip("!").lower()
        if not plain or word in lexicon.NOT_PASSWORDS or word.endswith(("ed", "ing", "ly", "able", "n't")):
            return None
        if not match.lastindex and not _CLAUSE_END.match(text, end):
            return None
    return start, end


def _values_from(kind: str, text: str, span: Span | None) -> Iterator[Span]:
    """A value, and those that share its label."""
    while span:
        yield span
        joint = _NEXT_VALUE.match(text, span[1])
        span = value_at(kind, text, joint.end()) if joint else None


def _value_after(kind: str, label: str, link: re.Match[str]) -> Span | None:
    text, start, words = link.string, link.end(), link[0].strip()
    if label.lower() == "pass" and not words.endswith((":", "=")):
        return None
    if _SAME_WORD.match(text, start - 1):
        return None
    if words.endswith(("to", "from")) and not _CHANGING.search(text, max(0, link.start() - 40), start):
        return None
    quoted = text[start : start + 1] in ("'", '"', "`")
    if "=" in words:
        # `password = name` is source code, and `DB_PASSWORD=name` is a setting.
        plain = quoted or (label.isupper() and link[0] == "=")
    else:
        stated = words.endswith((":", "is", "was", "是", "为", "'s")) or (quoted and words.endswith("to"))
        plain = stated and "\n" not in link[0]
    if kind == "key" and label.isupper() and link[0] == "=":
        kind = "password"
    return value_at(kind, text, start, plain=plain)


def _passes_check(written: str) -> bool:
    number = written.replace(" ", "").replace(".", "").replace("-", "")
    if len(number) == 9:
        return bool(ssn.is_valid(number))
    # The libraries are slow to refuse, so they see only what has the right shape.
    if _ISSUED.fullmatch(number) and luhn.is_valid(number):
        return True
    return len(number) == _RESIDENT_ID_CHARS and bool(ric.is_valid(number))
