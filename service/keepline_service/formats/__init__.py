"""Reads what callers send: messages and tool schemas, in the forms of several APIs."""

from keepline_service.formats.messages import OWN_KEYS, parse
from keepline_service.formats.tools import read_tool
from keepline_service.formats.values import from_json, read_time, split, to_json

__all__ = ["OWN_KEYS", "from_json", "parse", "read_time", "read_tool", "split", "to_json"]
