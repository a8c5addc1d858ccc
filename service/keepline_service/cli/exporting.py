"""Writes a session as one JSON document: a request body, with what else a restore needs."""

from itertools import islice

import msgspec

from keepline import Fact, Session, StoredMessage
from keepline.v1 import memory_pb2 as pb
from keepline_service.cli.terminal import CommandError, progress, safe_json
from keepline_service.cli.transcripts import EXPORT_VERSION, with_key
from keepline_service.cli.wire import keywords, plain_fact, settings_of
from keepline_service.formats import to_json

_ATTEMPTS = 5


def export(session: Session) -> bytes:
    info, facts = _at_one_revision(session)
    messages = []
    with progress("Exporting", info.last_seq) as advance:
        for message in islice(session.messages(), info.last_seq):
            messages.append(_timed(message))
            advance(1)
    if len(messages) < info.last_seq:
        raise CommandError("the session was rewound during the export; run it again")
    members = {
        "keepline_export": to_json(EXPORT_VERSION),
        "session_id": to_json(info.id),
        "user_id": to_json(info.user_id),
        "settings": to_json(settings_of(info)),
        **_template_members(info),
        "pinned_seqs": to_json(list(info.pinned_seqs)),
        "messages": _one_a_line(messages),
        "facts": _one_a_line([to_json(plain_fact(fact)) for fact in facts]),
    }
    return safe_json("{\n" + ",\n".join(f'  "{name}": {text}' for name, text in members.items()) + "\n}\n")


def _template_members(info: pb.Session) -> dict[str, str]:
    if not info.template:
        return {}
    return {"template": to_json(info.template), "own_settings": to_json(keywords(info.own_settings))}


def _at_one_revision(session: Session) -> tuple[pb.Session, list[Fact]]:
    """Facts change in place, so they must match the counters. The log only grows, and can be read later."""
    info = session.info()
    for _ in range(_ATTEMPTS):
        facts = session.facts(history=True, own_only=True)
        before, info = info, session.info()
        if before.revision == info.revision:
            return info, facts
    raise CommandError("the session is being written to too fast to export; try again when it is quieter")


def _timed(message: StoredMessage) -> str:
    """An append takes a message's time from the message itself, so that is where it has to go."""
    if message.to_dict().get("created_at"):
        return msgspec.json.format(message.json, indent=-1)
    return msgspec.json.format(with_key(message.json, "created_at", message.created_at.isoformat()), indent=-1)


def _one_a_line(items: list[str]) -> str:
    return "[\n    " + ",\n    ".join(items) + "\n  ]" if items else "[]"
