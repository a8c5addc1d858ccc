"""Asks the cheap model for facts and a summary. Nothing that it returns has been checked yet."""

from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any

import msgspec
from msgspec.structs import replace

from keepline_service.config import Config
from keepline_service.errors import SetupError
from keepline_service.facts.claims import Claim, Extraction
from keepline_service.facts.secrets import mask
from keepline_service.facts.types import fact_types
from keepline_service.llm.dialect import first_guess
from keepline_service.llm.endpoint import calling, connect
from keepline_service.llm.failures import BadReplyError
from keepline_service.llm.prompts import IMAGINE, Prompt
from keepline_service.llm.usage import Usage
from keepline_service.model import MAX_BUDGET, Json, Message

_REPLY_TOKENS = 1200
_IMAGINED_TOKENS = 60


class _Reply(msgspec.Struct):
    facts: list[Any]
    summary: str | None = None


class _Choice(msgspec.Struct):
    text: str
    finish_reason: str
    cut_off_by_thought: bool


class Extractor:
    def __init__(self, config: Config) -> None:
        key = config.extractor_api_key.get_secret_value()
        if not config.extractor_base_url and not key:
            raise SetupError("KEEPLINE_EXTRACTOR_MODEL needs KEEPLINE_EXTRACTOR_API_KEY or KEEPLINE_EXTRACTOR_BASE_URL")
        self.name = f"model:{config.extractor_model}"
        self._config = config
        self._client = connect(config.extractor_base_url, key)
        self._takes_schema = True
        self._dialect = first_guess(config.extractor_base_url, config.extractor_model)

    async def extract(self, prompt: Prompt, usage: Usage) -> Extraction:
        tokens = max(_REPLY_TOKENS, self._config.extractor_batch_tokens // 2)
        ask = partial(self._complete, prompt.system, prompt.text, tokens, usage)
        if self._takes_schema:
            schema: Json = {"name": "memory", "strict": True, "schema": prompt.schema}
            try:
                return _read(await ask(response_format={"type": "json_schema", "json_schema": schema}))
            except BadReplyError as error:
                if not error.blames & {"response_format", "json_schema"}:
                    raise
                self._takes_schema = False
        return _read(await ask(response_format={"type": "json_object"}))

    async def probe(self, usage: Usage) -> None:
        """Raises unless the model can handle an ordinary message, which tells a bad setup from a bad input."""
        message = Message("user", seq=1, created_at=datetime.now(UTC))
        await self.extract(Prompt(fact_types(), [], [(message, "Hello, I would like to return a kettle.")]), usage)

    async def imagine(self, question: str, usage: Usage | None = None) -> str:
        return await self._complete(IMAGINE, mask(question), _IMAGINED_TOKENS, usage or Usage(), may_be_cut=True)

    async def close(self) -> None:
        await self._client.close()

    async def _complete(
        self, system: str, text: str, tokens: int, usage: Usage, *, may_be_cut: bool = False, **options: Any
    ) -> str:
        """A model's name behind a gateway says nothing of what it takes, so that is learnt from its answers."""
        tried, dialect = set(), self._dialect
        while True:
            tried.add(dialect)
            try:
                choice = await self._ask(system, text, usage, options | dialect.options(tokens))
            except BadReplyError as error:
                dialect = dialect.without(error.blames)
                if dialect in tried:
                    raise
                continue
            self._dialect = dialect
            if choice.cut_off_by_thought:
                dialect = replace(dialect, thinks=True)
            if dialect in tried:
                break
        reply = choice.text
        if not may_be_cut and choice.finish_reason in ("length", "content_filter"):
            raise BadReplyError(f"the reply was cut off ({choice.finish_reason})")
        # Qwen may close a thought that it never opened.
        reply = reply if reply.startswith("{") else reply.split("</think>", 1)[-1].strip()
        if not reply:
            raise BadReplyError("the reply was blank")
        return reply

    async def _ask(self, system: str, text: str, usage: Usage, options: Json) -> _Choice:
        config = self._config
        async with calling(config.extractor_timeout):
            completion = await self._client.chat.completions.create(
                model=config.extractor_model,
                messages=[{"role": "system", "content": system}, {"role": "user", "content": text}],
                extra_body=config.extractor_extra_body,
                **options,
            )
            usage.add(*(_reported(completion.usage, name) for name in ("prompt_tokens", "completion_tokens")))
            choice = completion.choices[0]
            reply = (choice.message.content or "").strip()
        thought = (
            not reply
            or reply.startswith("<think>")
            or any(getattr(choice.message, name, None) for name in ("reasoning", "reasoning_content"))
            or _reported(getattr(completion.usage, "completion_tokens_details", None), "reasoning_tokens") > 0
        )
        return _Choice(reply, choice.finish_reason, thought and choice.finish_reason == "length")


def _reported(usage: object, name: str) -> int:
    """The SDK does not validate a reply, so a count may be missing or be anything."""
    tokens = getattr(usage, name, 0)
    return tokens if isinstance(tokens, int) and 0 < tokens <= MAX_BUDGET else 0


def _read(reply: str) -> Extraction:
    try:
        parsed = msgspec.json.decode(reply.removeprefix("```json").strip("`\n "), type=_Reply)
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        raise BadReplyError("the reply is not the JSON that was asked for") from None
    claims = []
    for entry in parsed.facts:
        with suppress(msgspec.ValidationError):
            claims.append(msgspec.convert(entry, Claim, strict=False))
    if parsed.facts and not claims:
        raise BadReplyError("no fact in the reply has the fields that were asked for")
    return Extraction(claims, parsed.summary or "", len(parsed.facts) - len(claims))
