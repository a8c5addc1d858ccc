"""Reads the tool schemas of a session, or of one call, and refuses those that the provider would."""

import re

from msgspec.structs import replace

from keepline_service.context.profiles import profile_for
from keepline_service.errors import InvalidError
from keepline_service.formats import read_tool
from keepline_service.model import Settings

_TOOL_NAME = re.compile("[A-Za-z0-9_-]{1,128}")
_GEMINI_TOOL_NAME = re.compile("[A-Za-z0-9_.:-]{1,128}")


def with_tools_read(settings: Settings) -> Settings:
    tools = list(map(read_tool, settings.tools))
    valid = _GEMINI_TOOL_NAME if profile_for(settings).name == "gemini" else _TOOL_NAME
    for name in (tool["function"]["name"] for tool in tools if "function" in tool):
        if not valid.fullmatch(name):
            raise InvalidError(f"The provider would refuse the tool name {name!r}. It must match {valid.pattern}")
    return replace(settings, tools=tools)
