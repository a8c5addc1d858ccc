"""A caller of the gateway, and what the tests read back."""

import json
from dataclasses import dataclass

from tests.support import providers


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def events(lines):
    data = (line.removeprefix("data: ") for line in lines if line.startswith("data: "))
    return (json.loads(one) for one in data if one != "[DONE]")


def text_of(chunks):
    return "".join(choice["delta"].get("content") or "" for one in chunks for choice in one.get("choices", ()))


def request(messages, session="", headers=None, **fields):
    named = {"X-Session-Id": session} if session else {}
    return {"json": {"model": "gpt-4o", "messages": messages, **fields}, "headers": named | (headers or {})}


@dataclass
class Gateway:
    http: object
    upstream: object
    client: object
    # Of the latest call.
    session_id: str = ""

    def post(self, *args, **fields):
        response = self.http.post("/chat/completions", **request(*args, **fields))
        self.session_id = response.headers.get("X-Session-Id")
        return response

    def stream(self, *args, **fields):
        return self.http.stream("POST", "/chat/completions", **request(*args, stream=True, **fields))

    def reply(self, history, *args, **fields):
        """The history with its reply."""
        response = self.post(history, *args, **fields)
        assert response.status_code == 200, response.text
        return [*history, response.json()["choices"][0]["message"]]

    def talk(self, history, texts, *args, **fields):
        for text in texts:
            history = self.reply([*history, user(text)], *args, **fields)
        return history

    def log(self, session_id=None):
        return [json.loads(one.json) for one in self.client.get_session(session_id or self.session_id).messages()]

    def branches(self, session_id):
        return [self.log(one.id) for one in self.client.sessions(query=f"{session_id}~")]

    @property
    def seen(self):
        """What the model read in the latest call."""
        return providers.text_of(self.upstream.requests[-1])
