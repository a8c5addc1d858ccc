"""The values that every layer shares."""

from datetime import UTC, date, datetime
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

Json = dict[str, Any]
Role = Literal["system", "developer", "user", "assistant", "tool"]
Source = Literal["user", "assistant", "tool", "operator"]
Kind = Literal["intent", "entity", "preference", "constraint", "promise", "completed_step", "pending_issue"]
Status = Literal["active", "superseded", "retracted"]
Mode = Literal["auto", "full", "window", "summary", "hybrid"]
ProfileName = Literal["openai", "openai-responses", "anthropic", "gemini", "deepseek", "mistral"]
RecallMode = Literal["auto", "off", "lexical", "hyde"]
Action = Literal["allow", "review", "block"]

MAX_BUDGET = 10_000_000
EPOCH = datetime.fromtimestamp(0, UTC)
# The client's memory tools start each answer with this. Such a result only repeats the log, users' claims
# included, so it is never evidence.
RECOLLECTION = "[from memory] "


class Image(Struct, frozen=True):
    url: str
    detail: str = ""


class Opaque(Struct, frozen=True):
    """Content that only the API it was written for understands. It goes back there unchanged."""

    api: Literal["chat", "responses", "anthropic"]
    item: Json
    reasoning: bool = False
    # A Responses item of its own, as opposed to a part of a message's content.
    standalone: bool = False


Part = str | Image | Opaque


class Call(Struct, frozen=True):
    id: str
    name: str
    arguments: str
    extras: Json | None = None


class Result(Struct, frozen=True):
    call_id: str
    text: str
    is_error: bool = False
    media: tuple[Image | Opaque, ...] = ()
    # Set when the result is a Responses item of a type other than `function_call_output`.
    item: Json | None = None


class Message(Struct):
    """One entry of the log, read into one shape whichever API it was written for."""

    role: Role
    parts: tuple[Part, ...] = ()
    calls: tuple[Call, ...] = ()
    results: tuple[Result, ...] = ()
    name: str = ""
    seq: int = 0
    turn: int = 0
    created_at: datetime = EPOCH
    id: str = ""
    pin: bool = False
    by_operator: bool = False
    extras: Json | None = None
    # The JSON exactly as the caller sent it.
    body: str = ""
    # Its cost in a prompt, and the name of the meter that took it.
    tokens: int = 0
    meter: str = ""
    # Shortened forms of its tool text, kept because making one reads all of that text.
    cuts: dict[object, str] | None = None

    @property
    def prose(self) -> str:
        """What the author wrote, without tool calls and results."""
        return "\n".join([part for part in self.parts if isinstance(part, str)])

    @property
    def new_results(self) -> list[Result]:
        """The results that say something new."""
        return [result for result in self.results if not result.text.startswith(RECOLLECTION)]

    @property
    def text(self) -> str:
        """Everything readable in the message. Quotes are checked against this."""
        if not self.calls and not self.results:
            return self.prose
        pieces = [result.text for result in self.results]
        pieces += [self.prose, *(f"{call.name}({call.arguments})" for call in self.calls)]
        return "\n".join(filter(None, pieces))

    @property
    def source(self) -> Source:
        """Who stands behind the words. System messages are written by the operator's backend."""
        if self.by_operator or self.role == "system" or self.role == "developer":
            return "operator"
        return self.role


class Utterance(Struct, frozen=True):
    """The readable side of a message, which is all that search needs."""

    seq: int
    turn: int
    role: Role
    name: str
    day: date
    created_at: datetime
    text: str
    # A fact from it has since been corrected or retracted.
    outdated: bool = False

    @classmethod
    def of(cls, message: Message) -> "Utterance":
        day = message.created_at.date()
        return cls(message.seq, message.turn, message.role, message.name, day, message.created_at, message.text)


class Ref(Struct, frozen=True):
    """How a caller names a session."""

    tenant: str
    id: str


class Proposal(Struct, frozen=True):
    """What a rule or a model read in one message, before it is merged into the facts."""

    kind: Kind
    key: str
    value: str
    quote: str
    # What the value belongs to, such as the order of a tracking number.
    about: str = ""
    # An earlier value of the same key that the message says was wrong.
    corrects: str = ""


class Fact(Struct, frozen=True):
    session_pk: int
    id: int
    kind: Kind
    key: str
    value: str
    about: str
    quote: str
    # Both are 0 for an operator's fact that cites no message.
    origin_seq: int
    origin_turn: int
    origin_date: date
    source: Source
    extractor: str
    scope: Literal["session", "user"]
    # Lower ranks get room in the context first; see `Rank`.
    rank: int
    # Facts with the same slot say the same thing, or compete for a single-valued key.
    slot: int
    status: Status = "active"
    successor_session_pk: int | None = None
    successor_id: int | None = None

    @property
    def ref(self) -> tuple[int, int]:
        return self.session_pk, self.id


class Rank:
    """The order in which facts get room."""

    OPERATOR = 0
    PROMISE = 1
    # Pending issues too.
    CONSTRAINT = 2
    USER_IDENTIFIER = 3
    IDENTIFIER = 4
    INTENT = 5
    PREFERENCE = 6
    DETAIL = 7
    # Identifiers from tool results, and codes that the assistant gave no label. They are shown as lists.
    LISTED = 8
    # A status is core only while it is that of something which people have named.
    STATUS = 9
    AMOUNT = 10

    ALL = range(11)
    # So many of the newest facts of each rank follow a user into another session.
    SHARED = 200
    BINDING = (OPERATOR, PROMISE, CONSTRAINT)
    STATED = (*BINDING, USER_IDENTIFIER, IDENTIFIER)


class Summary(Struct, frozen=True):
    first_seq: int
    last_seq: int
    first_turn: int
    last_turn: int
    day: date
    text: str
    extractor: str


class Document(Struct, frozen=True):
    id: str
    text: str
    score: float = 0.0
    required: bool = False
    tokens: int = 0
    meter: str = ""


class Guard(Struct, frozen=True):
    """Blocks a reply that matches `pattern` (RE2)."""

    pattern: str
    when: str = ""
    unless: str = ""
    name: str = ""


class FactRule(Struct, frozen=True):
    """A session's own rule: identifiers labelled by `keywords`, or matches of `pattern` (RE2)."""

    key: str
    keywords: tuple[str, ...] = ()
    pattern: str = ""
    kind: Kind = "entity"


Share = Annotated[float, Meta(ge=0, le=1000)]
Count = Annotated[int, Meta(ge=0)]


class Shares(Struct, frozen=True):
    """Relative claims on the room that is left after the first four tiers."""

    documents: Share = 35
    recall: Share = 25
    facts: Share = 20
    summaries: Share = 8
    window: Share = 12


class Settings(Struct, frozen=True, omit_defaults=True):
    model: str = "gpt-4o"
    max_input_tokens: Annotated[int, Meta(ge=1, le=MAX_BUDGET)] = 8000
    context_window: Count = 0
    reserve_output_tokens: Count = 0
    mode: Mode = "auto"
    profile: ProfileName | None = None
    system: str = ""
    blocks: dict[str, str] = {}
    tools: list[Json] = []
    state: Json = {}
    shares: Shares = field(default_factory=Shares)
    max_raw_turns: Count = 0
    max_tool_result_tokens: Count = 0
    projections: dict[str, str] = {}
    recall: RecallMode = "auto"
    guards: tuple[Guard, ...] = ()
    fact_rules: tuple[FactRule, ...] = ()
    ttl_seconds: Count = 0

    @property
    def budget(self) -> int:
        if self.context_window:
            return min(self.max_input_tokens, self.context_window - self.reserve_output_tokens)
        return self.max_input_tokens


class Finding(Struct, frozen=True):
    """One objection to a draft reply. `start` and `end` count code points."""

    kind: Literal["guard", "unknown_identifier", "unbacked_payout"]
    action: Action
    start: int
    end: int
    text: str
    reason: str
