"""What a provider profile has to supply."""

import re
from collections.abc import Callable, Sequence

from keepline_service.formats.parts import CACHE_MARK
from keepline_service.formats.tools import APIS_WITH_OWN_FIELDS, read_tool
from keepline_service.model import Api, Json, Message, Opaque, Part, ProfileName
from keepline_service.tokens.families import Family

# Gateways put a signature of Gemini's after this in a call's id, so that clients which drop unknown fields keep it.
SIGNATURE_IN_ID = "__thought__"
# Anthropic's own tools have a dated type, or one of these.
_ANTHROPIC_TOOL = re.compile(r".*_\d{8}|mcp_toolset|tool_search_tool_.*")


class Profile:
    """Writes exchanges in one provider's form. Exchanges arrive clean: no empty text, valid ids and names,
    arguments that are a JSON object, one result for each call, and no foreign content."""

    name: ProfileName
    # The `Opaque.api` that this provider takes back.
    api: Api
    call_id = re.compile(r"[A-Za-z0-9_-]{1,40}")
    images_in_results = False
    takes_names = False
    # An assistant message that must separate a tool result from a user message.
    bridge = ""
    # What is sent as an assistant message's reasoning when it has none.
    empty_reasoning = ""
    # Reasoning is signed together with everything before it.
    binds_reasoning = False
    # It has tools whose input is free text.
    custom_tools = False

    def __init__(self, family: Family) -> None:
        self.family = family

    def takes(self, part: Opaque) -> bool:
        return part.api == self.api

    def own_fields(self, fields: Opaque) -> Json:
        """Those of a message's, a call's or a result's fields that go back to this provider."""
        return {key: value for key, value in fields.item.items() if key != CACHE_MARK} if self.takes(fields) else {}

    def takes_id(self, call_id: str) -> bool:
        return bool(self.call_id.fullmatch(call_id)) and SIGNATURE_IN_ID not in call_id

    def exchange(self, messages: Sequence[Message], results: Sequence[Message]) -> list[Json]:
        raise NotImplementedError

    def tools(self, schemas: Sequence[Json]) -> tuple[list[Json], list[str]]:
        """The schemas in this provider's form, and the names of those that it cannot take whole."""
        tools, incomplete = [], []
        for schema in map(read_tool, schemas):
            kind = "function" if "function" in schema else "custom"
            definition = schema.get(kind)
            if isinstance(definition, dict) and "name" in definition:
                tool, is_whole = self._defined_tool(kind, definition, schema)
                tools.append(tool)
                if not is_whole:
                    incomplete.append(str(definition["name"]))
            elif self._hosts(schema):
                tools.append(schema)
            else:
                incomplete.append(str(schema.get("name") or schema.get("type")))
        return tools, incomplete

    def _hosts(self, schema: Json) -> bool:
        """Whether a tool that the provider runs itself can be this provider's. Only Anthropic's can be told apart."""
        is_anthropics = _ANTHROPIC_TOOL.fullmatch(str(schema.get("type"))) is not None
        return is_anthropics == (self.api == "anthropic")

    def _defined_tool(self, kind: str, definition: Json, schema: Json) -> tuple[Json, bool]:
        """The tool in this provider's form, and whether that has every field that was given."""
        beside = {api: Opaque(api, schema[api]) for api in APIS_WITH_OWN_FIELDS if isinstance(schema.get(api), dict)}
        if rest := {key: value for key, value in schema.items() if key not in ("type", kind, *beside)}:
            beside["chat"] = Opaque("chat", rest)
        own = {key: value for fields in beside.values() for key, value in self.own_fields(fields).items()}
        if kind == "custom" and not self.custom_tools:
            # Its calls are written with their text under this name too.
            parameters = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}
            function = {key: definition[key] for key in ("name", "description") if key in definition}
            return self.tool("function", function | {"parameters": parameters}), False
        tool = self.tool(kind, definition) | own
        written = {*tool, *tool.get(kind, ()), "parameters"}
        given = [definition, *(fields.item for fields in beside.values())]
        return tool, all(key in written for fields in given for key, value in fields.items() if value)

    def tool(self, kind: str, definition: Json) -> Json:
        """Writes a "function" or a "custom" tool, given as Chat Completions defines it."""
        return {"type": kind, kind: definition}

    def body(self, system: str, memory: str, wire: list[Json], tools: list[Json]) -> Json:
        """Joins the exchanges, applying the rules that span them. It must not change `wire`'s items."""
        raise NotImplementedError

    def user_text(self, text: str) -> Json:
        return {"role": "user", "content": text}

    def without_reasoning(self, wire: list[Json]) -> list[Json]:
        return wire


def blocks(parts: Sequence[Part], write: Callable[[Part], Json]) -> list[Json]:
    """One block for each part, with the fields that are attached to it."""
    written: list[Json] = []
    for part in parts:
        if isinstance(part, Opaque) and part.attached:
            written[-1] = written[-1] | part.item
        else:
            written.append(write(part))
    return written


def with_fields(wire: Json, fields: Opaque | None) -> Json:
    return wire | fields.item if fields else wire
