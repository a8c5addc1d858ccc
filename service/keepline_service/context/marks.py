"""What a projected and a shortened result share: the note of where the whole is."""

from collections.abc import Container


def origin_of(text: str, seq: int) -> str:
    return f"from {len(text)} chars, fetch seq {seq}"


def free_key(key: str, taken: Container[str]) -> str:
    while key in taken:
        key += "_"
    return key


def encodable(text: str) -> str:
    """Writes each lone surrogate as the escape that JSON has for it."""
    escaped = text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()
    return text if len(escaped) == len(text) else escaped
