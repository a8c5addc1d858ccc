"""Leaves out the reasoning that some models write into their replies."""

import re

# A chat template may supply the opening tag, and a reply that was cut off has no closing one.
_REASONING = re.compile(r"<(think|thinking|reasoning)>.*?(?:</\1>|\Z)|\A(?:(?!<think>).)*?</think>", re.DOTALL)


def spoken(text: str) -> str:
    return _REASONING.sub("\n", text) if "<" in text else text
