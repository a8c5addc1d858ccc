"""Replays conversations, and compares each context with the inspector's view of it."""

from keepline_service.context.origins import messages_of
from tests.support.stack import eventually
from tests.web.reading import Page

_RECORDS = """SELECT b.last_seq, b.id FROM keepline.builds b JOIN keepline.sessions s ON s.pk = b.session_pk
              WHERE s.id = $1 ORDER BY b.id"""


def replay(session, messages, **options):
    """Builds a context before each of the assistant's messages, as an agent does. Returns the contexts."""
    contexts, unsent = [], []
    for message in messages:
        if message["role"] == "assistant" and unsent:
            contexts.append(session.build_context(unsent, **options))
            unsent = []
        unsent.append(message)
    session.append(unsent)
    return contexts


def addresses(server, session, count):
    """The query for the page of each of the session's builds, once there are `count` of them."""
    eventually(lambda: len(server.sql(_RECORDS, session.id)) >= count)
    return [{"id": session.id, "seq": seq, "build": build} for seq, build in server.sql(_RECORDS, session.id)]


def texts(value):
    """The words and results in a request's messages."""
    if isinstance(value, list):
        return [text for item in value for text in texts(item)]
    if isinstance(value, dict):
        return texts([value.get(key) for key in ("content", "text", "output")])
    return [" ".join(value.split())] if isinstance(value, str) else []


def is_shown_exactly(http, address, context):
    """The JSON is the same, and the page has as many messages, with all of their text in order."""
    as_json = http.get("/context", params=address | {"view": "json"})
    if as_json.status_code != 200 or as_json.json() != context.body:
        return False
    page, sent, position = Page(http.get("/context", params=address)), messages_of(context.body), 0
    for text in texts(sent):
        if (position := page.text.find(text, position)) < 0:
            return False
    return sum(a.get("class") == "message sent" for _, a in page.tags) == len(sent)
