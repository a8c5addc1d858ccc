"""Finds blobs: runs of encoded or binary data, which mean nothing to a model."""

import re

# Base64, hex and the like, perhaps wrapped in lines, with the backslashes and controls of a raw dump.
_DENSE = r"[A-Za-z0-9+/=_\\\x00-\x08\x0e-\x1f-]"
_RUN = re.compile(rf"(?<!{_DENSE}){_DENSE}{{60,}}+(?:(?:\r?\n{_DENSE}{{60,}}+)++(?:\r?\n{_DENSE}++$)?)?", re.M)
# A far quicker test for the start of a run: each dense byte becomes a 1, and any other a 0.
_DENSE_BYTES = bytes(bool(re.match(_DENSE, chr(byte))) for byte in range(256))
_SHORTEST_LINE = bytes([1] * 60)
_BINARY = re.compile(r"[\x00-\x08\x0e-\x1a\ufffd]")
BLOB_LENGTH = 200
_SEARCHED_AT_ONCE = 1 << 20
# A text is binary as a whole if its start, middle and end each have more than so many such characters.
_SAMPLE_CHARS, _MOST_BINARY_CHARS = 128, 4


def without_blobs(text: str, mark: str) -> str:
    """Replaces each blob by `mark`, formatted with the blob's length."""
    if len(text) < BLOB_LENGTH:
        return text
    samples = (text[:_SAMPLE_CHARS], text[len(text) // 2 :][:_SAMPLE_CHARS], text[-_SAMPLE_CHARS:])
    if all(len(_BINARY.findall(sample)) > _MOST_BINARY_CHARS for sample in samples):
        return mark.format(len(text))
    if _SHORTEST_LINE not in text.encode("ascii", "replace").translate(_DENSE_BYTES):
        return text

    def marked(run: re.Match[str]) -> str:
        return mark.format(len(run[0])) if len(run[0]) >= BLOB_LENGTH else run[0]

    # One search holds up every other thread, so a long text is searched in parts, cut at spaces, which no blob has.
    parts, start = [], 0
    while (end := text.find(" ", start + _SEARCHED_AT_ONCE)) > 0:
        parts.append(_RUN.sub(marked, text[start:end]))
        start = end
    return "".join([*parts, _RUN.sub(marked, text[start:])])
