"""What a provider profile has to supply."""

import re
from collections.abc import Sequence

from keepline_service.model import Json, Message, ProfileName


class Profile:
    """Writes exchanges in one provider's form. Exchanges arrive clean: no empty text, valid ids and names,
    arguments that are a JSON object, one result for each call, and no foreign content."""

    name: ProfileName
    # The `Opaque.api` that this provider takes back.
    api = ""
    call_id = re.compile(r"[A-Za-z0-9_-]{1,40}")
    images_in_results = False
    # An assistant message that must separate a tool result from a user message.
    bridge = ""
    # Reasoning is signed together with everything before it.
    binds_reasoning = False

    def exchange(self, messages: Sequence[Message], results: Sequence[Message]) -> list[Json]:
        raise NotImplementedError

    def tool(self, schema: Json) -> Json:
        return schema

    def body(self, system: str, memory: str, wire: list[Json], tools: list[Json]) -> Json:
        """Joins the exchanges, applying the rules that span them. It must not change `wire`'s items."""
        raise NotImplementedError

    def user_text(self, text: str) -> Json:
        return {"role": "user", "content": text}

    def without_reasoning(self, wire: list[Json]) -> list[Json]:
        return wire
