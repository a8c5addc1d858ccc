"""Text handling that the pure packages share."""

import re
import unicodedata

# Six or more letters, digits, dashes or underscores, with a digit among them.
_CODE = re.compile(r"(?<![A-Za-z0-9_-])(?=[A-Za-z_-]{0,63}[0-9])[A-Za-z0-9][\w-]{4,62}[A-Za-z0-9](?![\w-])", re.A)
_DIGIT = re.compile("[0-9]")
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:T\d+)?")
_SEPARATORS = re.compile(r"[\W_]+")


def fold(text: str) -> str:
    """Removes differences of case and width."""
    return text.lower() if text.isascii() else unicodedata.normalize("NFKC", text).casefold()


def compact(text: str) -> str:
    """Keeps only folded letters and digits, so that `ＳＦ-12 93` equals `sf1293`."""
    return _SEPARATORS.sub("", fold(text))


def clip(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}…"


def codes(text: str) -> list[str]:
    """The distinct words that look like identifiers, in order of appearance."""
    if not _DIGIT.search(text):
        return []
    return [code for code in dict.fromkeys(_CODE.findall(text)) if not _DATE.fullmatch(code)]
