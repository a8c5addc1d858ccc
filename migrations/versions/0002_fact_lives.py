"""Gives facts a subject, a due date and two more ways to end, masks stored secrets, and records the extractor's tokens.

Subjects, ranks and slots are worked out here as they were at this revision, so that later code cannot change them.
Secrets are found by the service's own rules, since a better rule should mask more.
"""

import re
import unicodedata
from bisect import bisect
from collections import deque
from collections.abc import Iterator, Sequence
from hashlib import blake2b
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import op

from keepline_service.facts.concealing import conceal, conceal_fact, secrets_in
from keepline_service.facts.secrets import MASK, REACH
from keepline_service.formats import parse, to_json
from keepline_service.model import Message

revision = "0002"
down_revision = "0001"

# For each session, the seq of each message that holds secrets, and those secrets. In the order of the log.
Secrets = dict[int, dict[int, set[str]]]

_BATCH = 1000
_MESSAGE_BATCH = 100
_NEW_RANK = {0: 0, 1: 2, 2: 3, 3: 5, 4: 6, 5: 7, 6: 8, 7: 9, 8: 10, 9: 11, 10: 12}
_OPERATOR_RANK, _CONTACT_RANK = 0, 1
_CONTACT_KEYS = {"name", "phone", "phone_last_digits", "email", "address"}
_SINGLE_KEYS = _CONTACT_KEYS | {"home", "employer"}
_PERSONAL_KEYS = _SINGLE_KEYS | {"family", "profile", "note"}
_KEYED_SUBJECT = re.compile(r"(?!user )([a-z][a-z0-9_]*) (\S+)|(speaker|person) (.+)")
_VARIES = re.compile(r"(?!(?<=\d)(?:\.\d|,\d\d?(?!\d)))(?:[^\w%$€£¥]|_)")


def upgrade() -> None:
    # asyncpg prepares each statement, so they go one at a time.
    for statement in Path(__file__).with_suffix(".sql").read_text("utf-8").split(";\n")[:-1]:
        op.get_bind().exec_driver_sql(statement)
    secrets = _find_secrets()
    _convert_facts(secrets)
    _mask_summaries(secrets)
    op.execute("ALTER TABLE keepline.facts DROP about")
    _share_usage_view()


def _batches(table: str, key: str, columns: str, size: int = _BATCH) -> Iterator[Sequence[Any]]:
    """The rows of a table whose primary key is `session_pk` and `key`."""
    query = sa.text(
        f"SELECT session_pk, {key}, {columns} FROM keepline.{table} t "
        f"WHERE (session_pk, {key}) > (:pk, :key) ORDER BY session_pk, {key} LIMIT {size}"
    )
    after = {"pk": 0, "key": 0}
    while rows := op.get_bind().execute(query, after).all():
        yield rows
        after = {"pk": rows[-1][0], "key": rows[-1][1]}


def _update(table: str, key: str, rows: list[dict[str, Any]]) -> None:
    if not rows:
        return
    changes = ", ".join(f"{name} = new.{name}" for name in rows[0] if name not in ("session_pk", key))
    statement = (
        f"UPDATE keepline.{table} t SET {changes} "
        f"FROM json_populate_recordset(CAST(NULL AS keepline.{table}), CAST(CAST(:rows AS text) AS json)) new "
        f"WHERE (t.session_pk, t.{key}) = (new.session_pk, new.{key})"
    )
    op.get_bind().execute(sa.text(statement), {"rows": to_json(rows)})


def _find_secrets() -> Secrets:
    found: Secrets = {}
    earlier: deque[Message] = deque(maxlen=REACH)
    for rows in _batches("messages", "seq", "body", _MESSAGE_BATCH):
        for pk, seq, body in rows:
            if seq == 1:
                earlier.clear()
            message = parse(body)
            if secrets := secrets_in(message, list(earlier)):
                found.setdefault(pk, {})[seq] = secrets
            earlier.append(message)
    return found


def _convert_facts(secrets: Secrets) -> None:
    speaker = "(SELECT name FROM keepline.messages m WHERE (m.session_pk, m.seq) = (t.session_pk, t.origin_seq))"
    columns = "kind, key, value, about, quote, origin_seq, source, extractor, rank, status"
    for rows in _batches("facts", "id", f"{columns}, successor_session_pk, successor_id, {speaker} AS speaker"):
        converted = [_converted(row, secrets.get(row.session_pk, {}).get(row.origin_seq, set())) for row in rows]
        _update("facts", "id", converted)


def _converted(old: Any, secrets: set[str]) -> dict[str, Any]:
    value, quote = conceal_fact(old.key, old.value, old.quote, secrets)
    subject_key, subject_value = _subject(old, conceal(old.about, secrets))
    own_contact = old.kind == "entity" and old.key in _CONTACT_KEYS and subject_key in ("user", "speaker")
    stays = value != MASK
    return {
        "session_pk": old.session_pk,
        "id": old.id,
        "value": value,
        "quote": quote,
        "subject_key": subject_key,
        "subject_value": subject_value,
        "rank": _CONTACT_RANK if own_contact and old.rank != _OPERATOR_RANK else _NEW_RANK[old.rank],
        "slot": _slot(old.kind, old.key, value, subject_key, subject_value),
        "status": old.status if stays else "retracted",
        "successor_session_pk": old.successor_session_pk if stays else None,
        "successor_id": old.successor_id if stays else None,
    }


def _describes_a_person(kind: str, key: str) -> bool:
    if kind == "entity":
        return key in _PERSONAL_KEYS
    return kind == "preference" or (kind == "constraint" and key != "instruction")


def _subject(old: Any, about: str) -> tuple[str, str]:
    if match := _KEYED_SUBJECT.fullmatch(about):
        return match[1] or match[3], match[2] or match[4]
    if about == "additional":
        return about, ""
    if not about and _describes_a_person(old.kind, old.key) and (old.source == "user" or old.extractor == "operator"):
        return ("speaker", old.speaker) if old.source == "user" and old.speaker else ("user", "")
    return "", about


def _slot(kind: str, key: str, value: str, subject_key: str, subject_value: str) -> int:
    is_status = key.rpartition("_")[2] == "status"
    has_owner = bool(subject_key or subject_value)
    if kind == "entity" and subject_key != "additional" and (is_status or (key in _SINGLE_KEYS and has_owner)):
        owner = "" if subject_key == "user" else re.sub(r"[\W_]+", "", _fold(subject_key + subject_value))
        identity = f"{key}\0{owner}"
    else:
        essence = _fold(value) if "@" in value else _VARIES.sub("", _fold(value)) or value
        speaker = subject_value if subject_key == "speaker" else ""
        identity = f"{kind}\0{speaker}\0{essence}"
    return int.from_bytes(blake2b(identity.encode(), digest_size=8).digest(), signed=True)


def _fold(text: str) -> str:
    return text.lower() if text.isascii() else unicodedata.normalize("NFKC", text).casefold()


def _mask_summaries(secrets: Secrets) -> None:
    seqs_of = {pk: list(by_seq) for pk, by_seq in secrets.items()}
    for rows in _batches("summaries", "first_seq", "last_seq, text"):
        changed = []
        for pk, first, last, text in rows:
            seqs = seqs_of.get(pk, [])
            covered = seqs[bisect(seqs, first - 1) : bisect(seqs, last)]
            hidden = conceal(text, {secret for seq in covered for secret in secrets[pk][seq]})
            if hidden != text:
                changed.append({"session_pk": pk, "first_seq": first, "text": hidden})
        _update("summaries", "first_seq", changed)


def _share_usage_view() -> None:
    """With the roles that may read the overview, which has the same ids."""
    readers = (
        "SELECT DISTINCT CASE WHEN grantee = 0 THEN 'PUBLIC' ELSE CAST(CAST(grantee AS regrole) AS text) END "
        "FROM pg_class, aclexplode(relacl) "
        "WHERE oid = to_regclass('keepline.session_overview') AND privilege_type = 'SELECT'"
    )
    for (role,) in op.get_bind().exec_driver_sql(readers).all():
        op.get_bind().exec_driver_sql(f"GRANT SELECT ON keepline.extractor_usage TO {role}")
