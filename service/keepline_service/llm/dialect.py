"""How a chat model wants its length and temperature to be given."""

from msgspec import Struct
from msgspec.structs import replace

from keepline_service.llm.endpoint import OPENAI_URL
from keepline_service.model import Json

# A reasoning model spends part of its allowance on thinking.
_REASONING_TOKENS = 8000


class Dialect(Struct, frozen=True):
    length_parameter: str = "max_tokens"
    takes_temperature: bool = True
    thinks: bool = False

    def options(self, reply_tokens: int) -> Json:
        length = {self.length_parameter: reply_tokens + (_REASONING_TOKENS if self.thinks else 0)}
        return length | ({"temperature": 0} if self.takes_temperature else {})

    def without(self, refused: frozenset[str]) -> "Dialect":
        """What to try after a refusal that names these parameters. The same, if nothing would help."""
        if self.takes_temperature and "temperature" in refused:
            return replace(self, takes_temperature=False)
        if self.length_parameter in refused:
            other = "max_completion_tokens" if self.length_parameter == "max_tokens" else "max_tokens"
            return replace(self, length_parameter=other)
        return self


def first_guess(base_url: str, model: str) -> Dialect:
    url = base_url.rstrip("/")
    if url in ("", OPENAI_URL) or ".openai.azure.com" in url or model.startswith("gpt-5"):
        return Dialect("max_completion_tokens", takes_temperature=False, thinks=True)
    return Dialect()
