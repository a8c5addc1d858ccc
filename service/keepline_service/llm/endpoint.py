"""The connection to an OpenAI-compatible server."""

import asyncio
import math
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import openai

from keepline_service.llm.failures import BadReplyError, OutageError

OPENAI_URL = "https://api.openai.com/v1"
_MAX_RETRY_AFTER = 3600
_PARAMETER = re.compile(r"\b(?:max_tokens|max_completion_tokens|temperature|response_format|json_schema)\b")
# A name from the provider's own vocabulary. Anything freer may echo the conversation or the key.
_CODE = re.compile(r"[a-z]{1,20}(?:[_.][a-z]{1,20}){0,5}")


def connect(base_url: str, api_key: str) -> openai.AsyncOpenAI:
    """Everything is explicit, so no ambient OPENAI_* variable picks the server or the credentials."""
    key = api_key or "unused"
    ambient = {"OpenAI-Organization": openai.omit, "OpenAI-Project": openai.omit}
    return openai.AsyncOpenAI(
        base_url=base_url or OPENAI_URL,
        api_key=key,
        max_retries=0,
        default_headers={"Authorization": f"Bearer {key}", **ambient},  # type: ignore[dict-item]
    )


@asynccontextmanager
async def calling(seconds: float) -> AsyncIterator[None]:
    """One deadline for the whole call: the SDK's own timeout restarts with every byte."""
    try:
        async with asyncio.timeout(seconds):
            yield
    except (TimeoutError, openai.APITimeoutError):
        raise OutageError(f"no answer within {seconds:g} s", slow=True) from None
    except openai.APIConnectionError:
        raise OutageError("cannot connect to the server") from None
    except openai.APIStatusError as error:
        status = error.status_code
        if status in (400, 413, 422):
            blames = frozenset(_PARAMETER.findall(f"{error.message} {error.param}"))
            raise BadReplyError(f"HTTP {status}: the request was refused{_why(error, blames)}", blames=blames) from None
        hint = {401: ": check the API key", 403: ": check the API key", 404: ": check the URL and the model"}
        wait = _retry_after(error.response.headers.get("retry-after", ""))
        raise OutageError(f"HTTP {status}{hint.get(status, '')}{_why(error)}", retry_after=wait) from None
    except (openai.APIError, ValueError, AttributeError, TypeError, IndexError):
        # The SDK does not validate replies, so a proxy's HTML page surfaces as one of these.
        raise OutageError("the reply is not in the OpenAI format") from None


def _why(error: openai.APIStatusError, blames: frozenset[str] = frozenset()) -> str:
    """The provider's code and parameter. A gateway often gives the parameter only in its message."""
    code, kind, parameter = (
        name if isinstance(name, str) and _CODE.fullmatch(name) else ""
        for name in (error.code, error.type, error.param)
    )
    named = {"code": code or kind, "parameter": parameter or " or ".join(sorted(blames))}
    details = ", ".join(f"{label} {name}" for label, name in named.items() if name)
    return f" ({details})" if details else ""


def _retry_after(header: str) -> float:
    seconds = 0.0
    with suppress(ValueError, TypeError):
        is_date = header[:1].isalpha()
        seconds = (parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds() if is_date else float(header)
    return min(max(seconds, 0), _MAX_RETRY_AFTER) if math.isfinite(seconds) else 0
