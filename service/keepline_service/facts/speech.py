"""Tells a writer's own words from their reasoning and from what they quote."""

import re

# Qwen's template opens the thought itself, so a reply may only close one.
_REASONING = re.compile(r"<(think|thinking|reasoning)>.*?(?:</\1>|\Z)|\A(?:(?!<think>).)*?</think>", re.DOTALL)
_QUOTED_BLOCK = re.compile(r"```.*?(?:```|\Z)|^[ \t]*[>＞][^\n]*", re.DOTALL | re.MULTILINE)
_QUOTATION = re.compile(r'"[^"\n]{4,2000}+"|“[^“”]{4,2000}+”|「[^「」]{4,2000}+」')
_FIRST_PERSON = re.compile(r"\b(?:i|my|we|our)\b|我", re.IGNORECASE | re.ASCII)


def spoken(text: str) -> str:
    """The text with any reasoning blanked. Blanks are NULs, which keep offsets and end a sentence."""
    return _REASONING.sub(_blank, text) if "<" in text else text


def own_words(text: str) -> str:
    """The text with code, quoted lines and somebody else's "I" blanked."""
    if "```" in text or ">" in text or "＞" in text:
        text = _QUOTED_BLOCK.sub(_blank, text)
    whole = text.strip()
    # A message that is all one quotation is a habit of typing, and quotes nobody.
    return _QUOTATION.sub(lambda q: _blank(q) if q[0] != whole and _FIRST_PERSON.search(q[0]) else q[0], text)


def _blank(match: re.Match[str]) -> str:
    return "\0" * len(match[0])
