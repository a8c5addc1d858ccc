"""Asks the cheap model for facts and a summary. Nothing that it returns has been checked yet."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec

from keepline_service import metrics
from keepline_service.config import Config
from keepline_service.errors import SetupError
from keepline_service.facts.claims import Claim, Extraction
from keepline_service.llm import prompts
from keepline_service.llm.endpoint import OPENAI_URL, calling, connect
from keepline_service.llm.failures import BadReplyError
from keepline_service.model import Fact, Json, Message

_REPLY_TOKENS = 1200
# OpenAI's reasoning models spend part of the allowance on thinking.
_REASONING_TOKENS = 8000


class _Reply(msgspec.Struct):
    facts: list[Any]
    summary: str | None = None


class Extractor:
    def __init__(self, config: Config) -> None:
        key = config.extractor_api_key.get_secret_value()
        if not config.extractor_base_url and not key:
            raise SetupError("KEEPLINE_EXTRACTOR_MODEL needs KEEPLINE_EXTRACTOR_API_KEY or KEEPLINE_EXTRACTOR_BASE_URL")
        self.name = f"model:{config.extractor_model}"
        self._config = config
        self._client = connect(config.extractor_base_url, key)
        self._format: Json = {
            "type": "json_schema",
            "json_schema": {"name": "memory", "strict": True, "schema": prompts.SCHEMA},
        }

    async def extract(self, known: Sequence[Fact], shown: Sequence[tuple[Message, str]]) -> Extraction:
        text = prompts.extraction_input(known, shown)
        tokens = max(_REPLY_TOKENS, self._config.extractor_batch_tokens // 2)
        form = self._format
        try:
            reply = await self._complete(prompts.EXTRACT, text, tokens, response_format=form)
        except BadReplyError as error:
            if not error.refuses_schema or form["type"] == "json_object":
                raise
            self._format = {"type": "json_object"}
            reply = await self._complete(prompts.EXTRACT, text, tokens, response_format=self._format)
        return _read(reply)

    async def probe(self) -> None:
        """Raises unless the model can handle an ordinary message, which tells a bad setup from a bad input."""
        message = Message("user", seq=1, created_at=datetime.now(UTC))
        await self.extract([], [(message, "Hello, I would like to return a kettle.")])

    async def imagine(self, question: str) -> str:
        return await self._complete(prompts.IMAGINE, question, 60, whole=False)

    async def close(self) -> None:
        await self._client.close()

    async def _complete(self, system: str, text: str, tokens: int, *, whole: bool = True, **options: Any) -> str:
        config = self._config
        url = config.extractor_base_url.rstrip("/")
        if url in ("", OPENAI_URL) or ".openai.azure.com" in url or config.extractor_model.startswith("gpt-5"):
            options["max_completion_tokens"] = tokens + _REASONING_TOKENS
        else:
            options |= {"max_tokens": tokens, "temperature": 0}
        async with calling(config.extractor_timeout):
            completion = await self._client.chat.completions.create(
                model=config.extractor_model,
                messages=[{"role": "system", "content": system}, {"role": "user", "content": text}],
                extra_body=config.extractor_extra_body,
                **options,
            )
            choice = completion.choices[0]
            reply: str = (choice.message.content or "").strip()
            if completion.usage:
                metrics.extractor_tokens.labels("input").inc(completion.usage.prompt_tokens or 0)
                metrics.extractor_tokens.labels("output").inc(completion.usage.completion_tokens or 0)
        if whole and choice.finish_reason in ("length", "content_filter"):
            raise BadReplyError(f"the reply was cut off ({choice.finish_reason})")
        # Qwen may close a thought that it never opened.
        reply = reply if reply.startswith("{") else reply.split("</think>", 1)[-1].strip()
        if not reply:
            raise BadReplyError("the reply was blank")
        return reply


def _read(reply: str) -> Extraction:
    try:
        parsed = msgspec.json.decode(reply.removeprefix("```json").strip("`\n "), type=_Reply)
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        raise BadReplyError("the reply is not the JSON that was asked for") from None
    claims = []
    for entry in parsed.facts:
        try:
            claims.append(msgspec.convert(entry, Claim, strict=False))
        except msgspec.ValidationError:
            metrics.extracted.labels("malformed").inc()
    if parsed.facts and not claims:
        raise BadReplyError("no fact in the reply has the fields that were asked for")
    return Extraction(claims, parsed.summary or "")
