"""A scripted OpenAI-compatible HTTP server."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(content=None, finish_reason="stop", **message):
    """A Chat Completions response. Content that is not a string is sent as its JSON."""
    text = content if content is None or isinstance(content, str) else json.dumps(content, ensure_ascii=False)
    choice = {"index": 0, "finish_reason": finish_reason, "message": {"role": "assistant", "content": text, **message}}
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
    return {"id": "c", "object": "chat.completion", "created": 0, "model": "m", "choices": [choice], "usage": usage}


def extraction(*facts, summary=""):
    return completion({"facts": list(facts), "summary": summary})


def claim(seq, quote, value=None, type="request", *, id="", about=None, **ends):
    """`replaced`, `fulfilled` and `cancelled` each take the ids of the facts that the claim ends."""
    named = [{"id": one, "how": how} for how, ids in ends.items() for one in ids]
    return {"id": id, "seq": seq, "quote": quote, "type": type, "value": value or quote, "about": about, "ends": named}


def prompt(request):
    """What the extractor was shown: `known_facts` and `messages`."""
    text = request["messages"][-1]["content"]
    facts = re.findall(r'^(F\d+) ([^ :]+)[^:]*: (".*")$', text, re.MULTILINE)
    messages = re.findall(r'^(\d+) (\w+)[^:]*: (".*")$', text, re.MULTILINE)
    return {
        "known_facts": [{"id": id, "key": key, "value": json.loads(value)} for id, key, value in facts],
        "messages": [{"seq": int(seq), "role": role, "text": json.loads(said)} for seq, role, said in messages],
    }


def known(request, words):
    """The ids of the known facts whose values have those words."""
    return [fact["id"] for fact in prompt(request)["known_facts"] if words in fact["value"]]


class Model:
    """`script(request)` returns a response body, or (status, body), or (status, body, headers)."""

    def __init__(self, script=lambda request: extraction()):
        self.script = script
        self.requests = []
        self.headers = []
        self.released = threading.Event()
        model = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                model.requests.append(request)
                model.headers.append(self.headers)
                answer = model.script(request)
                status, body, headers = (*answer, {})[:3] if isinstance(answer, tuple) else (200, answer, {})
                data = body.encode() if isinstance(body, str) else json.dumps(body).encode()
                self.send_response(status)
                for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **headers}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(data)

            def log_message(self, *_):
                """Requests are kept in `requests` instead."""

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        # A caller that gave up on a hanging reply is expected.
        self._server.handle_error = lambda *_: None
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def hang(self, request=None):
        """A script that answers only once `released` is set."""
        self.released.wait(60)
        return extraction()

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.released.set()
        self._server.shutdown()
        self._server.server_close()
