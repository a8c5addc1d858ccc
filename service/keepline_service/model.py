"""The values that every layer shares."""

import re
from collections.abc import Mapping
from datetime import UTC, date, datetime
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta, Struct, field

Json = dict[str, Any]
Role = Literal["system", "developer", "user", "assistant", "tool"]
Source = Literal["user", "assistant", "tool", "operator"]
Kind = Literal["intent", "entity", "preference", "constraint", "promise", "completed_step", "pending_issue"]
Status = Literal["active", "superseded", "retracted", "fulfilled", "cancelled"]
Scope = Literal["session", "user"]
Mode = Literal["auto", "full", "window", "summary", "hybrid"]
ProfileName = Literal["openai", "openai-responses", "anthropic", "gemini", "deepseek", "mistral"]
RecallMode = Literal["auto", "off", "lexical", "hyde"]
Action = Literal["allow", "review", "block"]
# The form that a piece of content is in. No provider takes "other".
Api = Literal["chat", "responses", "anthropic", "mistral", "other"]

MAX_BUDGET = 10_000_000
# A fact is shown with at most so many later sentences. A further one that revises it is a fact of its own.
MAX_LATER_WORDS = 4
EPOCH = datetime.fromtimestamp(0, UTC)
# The memory tools start each answer with this. Such a result only repeats the log, users' claims
# included, so it is never evidence.
RECOLLECTION = "[from memory] "
# The extractor of a note that a model made with the `remember` tool. It is the assistant's word, and cites no message.
REMEMBERED = "remember"


class Image(Struct, frozen=True):
    url: str
    detail: str = ""


class Opaque(Struct, frozen=True):
    """Content that only the API it was written for understands. It goes back there unchanged."""

    api: Api
    item: Json
    reasoning: bool = False
    # A Responses item of its own, as opposed to a part of a message's content.
    standalone: bool = False
    # `item` holds the further fields of the text or image before it, such as citations.
    attached: bool = False


Part = str | Image | Opaque


class Call(Struct, frozen=True):
    id: str
    name: str
    arguments: str
    extras: Json | None = None
    # The fields that Keepline does not read.
    fields: Opaque | None = None
    # How many of the message's parts came after it.
    parts_after: int = 0


class Result(Struct, frozen=True):
    call_id: str
    text: str
    is_error: bool = False
    media: tuple[Image | Opaque, ...] = ()
    # Set when the result is a Responses item of a type other than `function_call_output`.
    item: Json | None = None
    # The fields that Keepline does not read.
    fields: Opaque | None = None
    # When the content was a list: its parts in their order, each followed by what is attached to it.
    annotated: tuple[Part, ...] = ()


# In place of a meter's name: the message's tokens were only estimated, so they are counted if it is ever sent whole.
SAMPLED = "sampled"


class Message(Struct, frozen=True):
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
    # The fields that Keepline does not read.
    fields: Opaque | None = None
    # `parts`, each followed by what is attached to it. Empty if nothing is.
    annotated: tuple[Part, ...] = ()
    # Why some of it cannot be read. A new message is refused for this; one that is already stored is reported.
    unread: str = ""
    # The JSON exactly as the caller sent it.
    body: str = ""
    # Its cost in a prompt, and the name of the meter that took it.
    tokens: int = 0
    meter: str = ""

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

    session_pk: int
    seq: int
    turn: int
    role: Role
    name: str
    day: date
    created_at: datetime
    text: str
    # A fact from it has since been corrected or retracted.
    outdated: bool = False
    # The later words that ended or qualified such a fact.
    later_words: str = ""

    @classmethod
    def of(cls, session_pk: int, message: Message) -> "Utterance":
        day = message.created_at.date()
        return cls(
            session_pk, message.seq, message.turn, message.role, message.name, day, message.created_at, message.text
        )


class Ref(Struct, frozen=True):
    """How a caller names a session."""

    tenant: str
    id: str


class Subject(NamedTuple):
    """Who or what a fact is about: ("order_number", "A1001"), ("speaker", "Ana") or ("person", "sister")."""

    key: str = ""
    value: str = ""

    @classmethod
    def read(cls, about: str) -> "Subject":
        """From the API's `about`. Words that are not a key and a value are kept whole, with no key."""
        match = re.fullmatch(r"(?!user )([a-z][a-z0-9_]*) (\S+)|(speaker|person) (.+)", about)
        if match:
            return cls(match[1] or match[3], match[2] or match[4])
        return ADDITIONAL if about == ADDITIONAL.text else cls("", about)

    @property
    def text(self) -> str:
        """As the API's `about`, where the user goes without saying."""
        return "" if self == USER else " ".join(filter(None, self))

    @property
    def is_speaker(self) -> bool:
        """It is whoever wrote the user's message."""
        return self.key in ("user", "speaker", "additional")


NOBODY = Subject()
USER = Subject("user")
# For a further phone, email or address of the user's, which replaces nothing.
ADDITIONAL = Subject("additional")
SOMEONE_ELSE = Subject("person", "other")
# A fact's session_pk and id.
FactRef = tuple[int, int]


class FactType(Struct, frozen=True):
    """How the facts with one key behave. `facts/types.py` has the built-in ones."""

    key: str
    # What the extractor is told to look for.
    description: str
    kind: Kind = "entity"
    # Each subject has one current value, so a new one supersedes the old.
    single: bool = False
    scope: Scope = "session"
    # A `Rank`. By default the kind decides.
    rank: int | None = None


class Proposal(Struct, frozen=True):
    """What a rule or a model read in one message, before it is merged into the facts."""

    kind: Kind
    key: str
    value: str
    quote: str
    subject: Subject = NOBODY
    # An earlier value of the same key that the message says was wrong.
    corrects: str = ""
    # The date by which a promise is to be kept.
    due: date | None = None


class Fact(Struct, frozen=True):
    session_pk: int
    id: int
    kind: Kind
    key: str
    value: str
    subject_key: str
    subject_value: str
    quote: str
    # Both are 0 for a model's note, and for an operator's fact that cites no message.
    origin_seq: int
    origin_turn: int
    origin_date: date
    source: Source
    extractor: str
    scope: Scope
    # Lower ranks get room in the context first; see `Rank`.
    rank: int
    # Facts with the same slot say the same thing, or compete for a single-valued key.
    slot: int
    due: date | None = None
    status: Status = "active"
    # The fact that ended this one. On an active fact: later words about it, which did not clearly end it.
    successor_session_pk: int | None = None
    successor_id: int | None = None
    # Not stored: an active fact's successor, that one's successor and so on, as a context shows them.
    later: "tuple[Fact, ...]" = ()

    @property
    def ref(self) -> FactRef:
        return self.session_pk, self.id

    @property
    def successor(self) -> FactRef | None:
        if self.successor_session_pk and self.successor_id:
            return self.successor_session_pk, self.successor_id
        return None

    @property
    def refs(self) -> list[FactRef]:
        """Its own, and those of its later words."""
        return [self.ref, *(one.ref for one in self.later)] if self.later else [self.ref]

    def later_among(self, facts: "Mapping[FactRef, Fact]") -> "tuple[Fact, ...]":
        """The value for `later`, as far as `facts` has it."""
        later: list[Fact] = []
        ref = self.successor if self.status == "active" else None
        while ref and ref in facts and len(later) < MAX_LATER_WORDS and facts[ref].status != "retracted":
            later.append(facts[ref])
            ref = later[-1].successor
        return tuple(later)

    @property
    def subject(self) -> Subject:
        return Subject(self.subject_key, self.subject_value)

    @property
    def is_sentence(self) -> bool:
        """Its value is what was said, as opposed to a name, a number or a model's paraphrase."""
        return self.value == self.quote and (
            self.kind != "entity" or self.rank in (Rank.CONSTRAINT, Rank.UPDATE, Rank.PERSONAL)
        )


class Rank:
    """The classes in which facts compete for room, roughly in order. `context/fact_packer.py` has the exact order."""

    OPERATOR = 0
    # The user's own name, phone, email and address.
    CONTACT = 1
    PROMISE = 2
    # Pending issues, health and what the user asked to have remembered too.
    CONSTRAINT = 3
    # Words that change or withdraw something. They must be in view whenever that something may be.
    UPDATE = 4
    USER_IDENTIFIER = 5
    IDENTIFIER = 6
    INTENT = 7
    # Preferences, family and the rest of a user's profile.
    PERSONAL = 8
    DETAIL = 9
    # Identifiers from tool results, and codes that the assistant gave no label. They are shown as lists.
    LISTED = 10
    # A status is core only while it is that of something which people have named.
    STATUS = 11
    AMOUNT = 12
    # Rules for the task in hand. The first and the latest few are core, and the rest come before any preference.
    INSTRUCTION = 13

    ALL = range(14)
    # A remark gets no room of its own.
    REMARK = 99
    # So many of the newest facts of each rank follow a user into another session.
    SHARED = 200
    BINDING = (OPERATOR, PROMISE, CONSTRAINT)
    STATED = (*BINDING, CONTACT, UPDATE, USER_IDENTIFIER, IDENTIFIER)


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
    """Relative claims on the room that is left once the pins, core facts and recent messages have theirs."""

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
    gives_memory: bool = True
    takes_memory: bool = True
    guards: tuple[Guard, ...] = ()
    fact_rules: tuple[FactRule, ...] = ()
    fact_types: tuple[FactType, ...] = ()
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
