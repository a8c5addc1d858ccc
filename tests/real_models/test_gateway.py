"""The gateway in front of llama-server, with a history that is longer than the model's context."""

import json

import openai
import pytest

from tests.support import stack

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]
PARAGRAPH = "The parcel was packed in the morning, and the driver took the long road past the harbour. " * 6


def test_a_conversation_outgrows_the_models_context(chat, database):
    messages = [{"role": "user", "content": "My order number is 20240518001."}]
    for _ in range(45):
        messages += [{"role": "assistant", "content": PARAGRAPH}, {"role": "user", "content": "Tell me more."}]
    asked = {"model": chat.model, "messages": messages, "max_tokens": 24, "temperature": 0}
    with pytest.raises(openai.BadRequestError, match="context"):
        openai.OpenAI(base_url=chat.url, api_key="any").chat.completions.create(**asked)

    with stack.Process(database, upstream_base_url=chat.url) as server, server.client() as client:
        headers = {"X-Keepline-Max-Input-Tokens": "700"}
        sdk = openai.OpenAI(base_url=f"{server.http}/v1", api_key="any", default_headers=headers)
        assert sdk.models.list().data
        first = sdk.chat.completions.create(**asked)
        messages += [first.choices[0].message.to_dict(), {"role": "user", "content": "What is my order number?"}]
        chunks = list(sdk.chat.completions.create(**asked, stream=True, stream_options={"include_usage": True}))
        text = "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)
        print(f"{first.usage.prompt_tokens} and {chunks[-1].usage.prompt_tokens} tokens in; the answer: {text!r}")
        assert text and max(first.usage.prompt_tokens, chunks[-1].usage.prompt_tokens) <= 700
        (session,) = client.sessions()
        log = [json.loads(one.json) for one in client.get_session(session.id).messages()]
        assert log == [*messages, {"role": "assistant", "content": text}]
