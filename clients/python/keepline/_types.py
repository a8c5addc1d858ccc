"""What the calls return, with plain strings in place of the proto's enums."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cache
from typing import Any, Literal, TypedDict

import msgspec

from keepline.v1 import memory_pb2 as pb

Json = dict[str, Any]
Mode = Literal["auto", "full", "window", "summary", "hybrid"]
Profile = Literal["openai", "openai-responses", "anthropic", "gemini", "deepseek", "mistral"]
Kind = Literal["intent", "entity", "preference", "constraint", "promise", "completed_step", "pending_issue"]
Status = Literal["active", "superseded", "retracted", "fulfilled", "cancelled"]


class Settings(TypedDict, total=False):
    """The proto's `Settings` documents each. One that is left out or None keeps its value."""

    model: str | None
    max_input_tokens: int | None
    context_window: int | None
    reserve_output_tokens: int | None
    mode: Mode | None
    profile: Profile | None
    system: str | None
    blocks: Mapping[str, str] | None
    tools: Sequence[Any] | None
    state: Mapping[str, Any] | None
    shares: Mapping[str, float] | None
    max_raw_turns: int | None
    max_tool_result_tokens: int | None
    projections: Mapping[str, str] | None
    recall: Literal["auto", "off", "lexical", "hyde"] | None
    gives_memory: bool | None
    takes_memory: bool | None
    guards: Sequence[Mapping[str, str]] | None
    fact_rules: Sequence[Mapping[str, Any]] | None
    fact_types: Sequence[Mapping[str, Any]] | None
    ttl_seconds: int | None


class SessionSettings(Settings, total=False):
    user_id: str | None
    # The seqs of pinned messages to release.
    unpin: Sequence[int] | None
    expected_revision: int | None
    # The template to follow, or "" for none, and the names of own settings to give up.
    template: str | None
    inherit: Sequence[str] | None


@cache
def name_of(enum: Any, number: int) -> Any:
    """FACT_KIND_PENDING_ISSUE is "pending_issue"."""
    return enum.Name(number).removeprefix(enum.Name(0).removesuffix("UNSPECIFIED")).lower()


@dataclass(frozen=True, slots=True)
class Context:
    # The provider's request body. Add the model, as in `llm.messages.create(model=..., **context.body)`.
    body: Json
    input_tokens: int
    report: pb.Report
    revision: int
    appended: pb.Appended | None

    @property
    def messages(self) -> list[Any]:
        messages: list[Any] = self.body["messages" if "messages" in self.body else "input"]
        return messages

    @property
    def tools(self) -> Any:
        """None when there are none, since providers refuse an empty list."""
        return self.body.get("tools")

    @property
    def system(self) -> Any:
        """Anthropic's top-level field. In the other profiles the system prompt is the first message."""
        return self.body.get("system")

    @classmethod
    def of(cls, built: pb.BuildContextResponse) -> "Context":
        appended = built.appended if built.HasField("appended") else None
        return cls(msgspec.json.decode(built.body_json), built.input_tokens, built.report, built.revision, appended)


@dataclass(frozen=True, slots=True)
class StoredMessage:
    seq: int
    turn: int
    tokens: int
    created_at: datetime
    # Exactly as it was sent.
    json: str

    def to_dict(self) -> Json:
        message: Json = msgspec.json.decode(self.json)
        return message

    @classmethod
    def of(cls, stored: pb.StoredMessage) -> "StoredMessage":
        return cls(stored.seq, stored.turn, stored.tokens, stored.created_at.ToDatetime(UTC), stored.json)


class FactId(int):
    """A fact's number. It remembers its session, since each of a user's sessions counts from 1."""

    session_id = ""

    @classmethod
    def of(cls, number: int, session_id: str) -> "FactId":
        fact_id = cls(number)
        fact_id.session_id = session_id
        return fact_id


@dataclass(frozen=True, slots=True)
class Fact:
    id: int
    kind: Kind
    key: str
    value: str
    about: str
    quote: str
    origin_seq: int
    origin_turn: int
    origin_date: str
    source: Literal["user", "assistant", "tool", "operator"]
    extractor: str
    scope: Literal["session", "user"]
    status: Status
    session_id: str
    successor_id: int
    successor_session_id: str
    due: date | None = None
    # What ended it, or what was said about it later. Show a model the fact only together with these.
    later_words: str = ""

    @classmethod
    def of(cls, fact: pb.Fact) -> "Fact":
        fields = _fields(cls, fact, kind=pb.FactKind, source=pb.FactSource, scope=pb.FactScope, status=pb.FactStatus)
        fields["id"] = FactId.of(fact.id, fact.session_id)
        fields["successor_id"] = FactId.of(fact.successor_id, fact.successor_session_id)
        fields["due"] = date.fromisoformat(fact.due) if fact.due else None
        return cls(**fields)


@dataclass(frozen=True, slots=True)
class Hit:
    session_id: str
    seq: int
    turn: int
    role: str
    name: str
    created_at: datetime
    text: str
    score: float
    outdated: bool

    @classmethod
    def of(cls, hit: pb.Hit) -> "Hit":
        fields = _fields(cls, hit, role=pb.Role)
        fields["created_at"] = hit.created_at.ToDatetime(UTC)
        return cls(**fields)


@dataclass(frozen=True, slots=True)
class Finding:
    kind: Literal["guard", "unknown_identifier", "unbacked_payout"]
    action: Literal["review", "block"]
    start: int
    end: int
    text: str
    reason: str

    @classmethod
    def of(cls, finding: pb.Finding) -> "Finding":
        return cls(**_fields(cls, finding, kind=pb.Finding.Kind, action=pb.Action))


@dataclass(frozen=True, slots=True)
class Verdict:
    action: Literal["allow", "review", "block"]
    findings: list[Finding]

    @classmethod
    def of(cls, verdict: pb.CheckReplyResponse) -> "Verdict":
        return cls(name_of(pb.Action, verdict.action), list(map(Finding.of, verdict.findings)))


@dataclass(frozen=True, slots=True)
class FlaggedReply:
    id: int
    session_id: str
    user_id: str
    turn: int
    action: Literal["review", "block"]
    draft: str
    findings: list[Finding]
    created_at: datetime
    # The messages that it answered were rewound, so `turn` may now be another exchange.
    rewound: bool

    @classmethod
    def of(cls, reply: pb.FlaggedReply) -> "FlaggedReply":
        fields = _fields(cls, reply, action=pb.Action)
        fields["findings"] = list(map(Finding.of, reply.findings))
        fields["created_at"] = reply.created_at.ToDatetime(UTC)
        return cls(**fields)


@dataclass(frozen=True, slots=True)
class Usage:
    """One day's totals. The proto's `Usage` documents each."""

    day: date
    contexts: int
    context_tokens: int
    saved_tokens: int
    extractor_calls: int
    extractor_input_tokens: int
    extractor_output_tokens: int

    @classmethod
    def of(cls, usage: pb.Usage) -> "Usage":
        fields = _fields(cls, usage)
        fields["day"] = date.fromisoformat(usage.day)
        return cls(**fields)


def _fields(cls: Any, message: Any, **enums: Any) -> Json:
    fields = {name: getattr(message, name) for name in cls.__slots__}
    return fields | {name: name_of(enum, fields[name]) for name, enum in enums.items()}
