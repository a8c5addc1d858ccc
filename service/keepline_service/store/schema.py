"""The tables. Every row that belongs to a session is keyed by `session_pk` first, so they shard together."""

from typing import Any, get_args

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY

from keepline_service.model import Kind, Rank, Role, Source, Status

SCHEMA = "keepline"
metadata = sa.MetaData(schema=SCHEMA)
Time = sa.DateTime(timezone=True)


def _column(name: str, kind: Any, default: str | None = None, *, key: bool = False) -> sa.Column[Any]:
    value = None if default is None else sa.text(default)
    return sa.Column(name, kind, nullable=False, server_default=value, primary_key=key, autoincrement=False)


def _session() -> sa.Column[int]:
    parent = sa.ForeignKey(f"{SCHEMA}.sessions.pk", ondelete="CASCADE")
    return sa.Column("session_pk", sa.BigInteger, parent, primary_key=True, autoincrement=False)


def _one_of(column: str, values: object) -> sa.CheckConstraint:
    return sa.CheckConstraint(f"{column} IN {get_args(values)}", name=f"known_{column}")


sessions = sa.Table(
    "sessions",
    metadata,
    # Never reused, so a cache or a job cannot mistake a recreated session for the deleted one.
    sa.Column("pk", sa.BigInteger, sa.Identity(always=True), primary_key=True),
    _column("tenant", sa.Text),
    _column("id", sa.Text),
    _column("user_id", sa.Text, "''"),
    # `revision` counts callers' writes. `version` differs after every change that a cache must notice.
    _column("revision", sa.BigInteger, "0"),
    _column("version", sa.BigInteger, "0"),
    _column("rewinds", sa.Integer, "0"),
    _column("last_seq", sa.Integer, "0"),
    _column("last_turn", sa.Integer, "0"),
    _column("user_seq", sa.Integer, "0"),
    _column("last_fact", sa.Integer, "0"),
    _column("history_tokens", sa.BigInteger, "0"),
    # What a build reads: messages from `floor`, those in `held`, and facts from `first_fact`.
    _column("floor", sa.Integer, "1"),
    _column("first_fact", sa.Integer, "1"),
    _column("held", ARRAY(sa.Integer), "'{}'"),
    _column("pinned", ARRAY(sa.Integer), "'{}'"),
    _column("documents_turn", sa.Integer, "0"),
    # The watermarks, and the backlog in tokens that calls the worker.
    _column("consolidated_seq", sa.Integer, "0"),
    _column("consolidated_turn", sa.Integer, "0"),
    _column("consolidated_tokens", sa.BigInteger, "0"),
    _column("due_tokens", sa.Integer, "0"),
    _column("indexed_seq", sa.Integer, "0"),
    _column("embedded_seq", sa.Integer, "0"),
    _column("embedded_model", sa.Text, "''"),
    _column("embed_after", Time, "now()"),
    # Indexed in place of the seqs, so that most appends touch no index of this table.
    sa.Column("pending", sa.Boolean, sa.Computed("last_seq > consolidated_seq", persisted=True)),
    sa.Column("unembedded", sa.Boolean, sa.Computed("last_seq > embedded_seq", persisted=True)),
    sa.Column("unindexed", sa.Boolean, sa.Computed("last_seq > indexed_seq", persisted=True)),
    # Copies of the settings `gives_memory` and `takes_memory`.
    _column("gives", sa.Boolean, "true"),
    _column("takes", sa.Boolean, "true"),
    # The chunks of `user_postings` that have its messages, oldest first.
    _column("user_chunks", ARRAY(sa.Integer), "'{}'"),
    # The other sessions whose words are in `carry`.
    _column("quotes", ARRAY(sa.BigInteger), "'{}'"),
    # Shared by the sessions that forks relate: the pk of the first.
    sa.Column("family", sa.BigInteger),
    _column("lease_epoch", sa.BigInteger, "0"),
    _column("leased_until", Time, "now()"),
    _column("retry_at", Time, "now()"),
    _column("failures", sa.Integer, "0"),
    _column("strikes", sa.Integer, "0"),
    _column("batch_limit", sa.Integer, "0"),
    _column("last_error", sa.Text, "''"),
    _column("ttl_seconds", sa.Integer, "0"),
    # The earliest time at which it can have expired.
    sa.Column("expires_after", Time),
    # When a build last failed for lack of budget.
    sa.Column("refused_at", Time),
    _column("created_at", Time, "now()"),
    _column("updated_at", Time, "now()"),
    # JSON is kept as text, because jsonb refuses NUL and reorders keys.
    # It holds the session's own settings, which lie over those of the template that it follows, if any.
    _column("settings", sa.Text),
    _column("template", sa.Text, "''"),
    _column("documents", sa.Text, "'[]'"),
    _column("carry", sa.LargeBinary, "''"),
    sa.UniqueConstraint("tenant", "id", name="sessions_name"),
    sa.CheckConstraint("consolidated_seq <= last_seq AND indexed_seq <= last_seq", name="watermarks_in_log"),
    sa.Index("sessions_of_tenant", "tenant", "pk"),
    sa.Index("sessions_of_user", "tenant", "user_id", "pk", postgresql_where=sa.text("user_id <> ''")),
    sa.Index("sessions_of_family", "family", postgresql_where=sa.text("family IS NOT NULL")),
    sa.Index("sessions_forked", "tenant", "user_id", postgresql_where=sa.text("family IS NOT NULL")),
    sa.Index("sessions_pending", "retry_at", postgresql_where=sa.text("pending")),
    sa.Index("sessions_unembedded", "embed_after", postgresql_where=sa.text("unembedded")),
    sa.Index("sessions_unindexed", "tenant", "user_id", postgresql_where=sa.text("unindexed")),
    sa.Index("sessions_to_reindex", "pk", postgresql_where=sa.text("unindexed AND NOT pending")),
    sa.Index("sessions_expiring", "expires_after", postgresql_where=sa.text("expires_after IS NOT NULL")),
)

templates = sa.Table(
    "templates",
    metadata,
    _column("tenant", sa.Text, key=True),
    _column("name", sa.Text, key=True),
    _column("version", sa.Integer, key=True),
    _column("settings", sa.Text),
    _column("created_at", Time, "now()"),
)

# Rises whenever a fact that follows the user changes, in any of their sessions.
users = sa.Table(
    "users",
    metadata,
    _column("tenant", sa.Text, key=True),
    _column("user_id", sa.Text, key=True),
    _column("revision", sa.BigInteger),
    # How many messages have gone into the user's index, and how many of those a rewind or a deletion has taken out.
    _column("indexed", sa.BigInteger, "0"),
    _column("removed", sa.BigInteger, "0"),
    # The revision at which words last left one of the user's sessions.
    _column("erased_revision", sa.BigInteger, "0"),
)

messages = sa.Table(
    "messages",
    metadata,
    _session(),
    _column("seq", sa.Integer, key=True),
    _column("turn", sa.Integer),
    _column("tokens", sa.Integer),
    _column("day", sa.Date),
    _column("created_at", Time),
    _column("role", sa.Text),
    _column("name", sa.Text),
    _column("meter", sa.Text),
    sa.Column("message_id", sa.Text),
    # `body` is the JSON as it was sent. `text` is its readable part, for people and for recall.
    _column("body", sa.Text),
    _column("text", sa.Text),
    # What the user's other sessions may see in place of `text`, where that differs. It is set when it is indexed.
    sa.Column("shared_text", sa.Text),
    _one_of("role", Role),
    sa.Index(
        "messages_by_id",
        "session_pk",
        "message_id",
        unique=True,
        postgresql_where=sa.text("message_id IS NOT NULL"),
    ),
)

# The answer to each write that had a request id.
requests = sa.Table(
    "requests",
    metadata,
    _session(),
    _column("request_id", sa.Text, key=True),
    _column("digest", sa.BigInteger),
    _column("revision", sa.BigInteger),
    _column("first_seq", sa.Integer),
    _column("last_seq", sa.Integer),
    _column("count", sa.Integer),
    _column("rewinds", sa.Integer),
)

# The seq that each rewind kept, which tells whether an earlier append still stands.
rewinds = sa.Table("rewinds", metadata, _session(), _column("number", sa.Integer, key=True), _column("seq", sa.Integer))

# Messages 1 to `seq` of a fork are also in the session `source_pk`, from which other sessions recall them.
forks = sa.Table("forks", metadata, _session(), _column("source_pk", sa.BigInteger), _column("seq", sa.Integer))

# The conditions of two partial indexes. A query repeats one word for word, so that the planner uses the index.
SEARCHED_BY_VALUE = f"kind = 'entity' AND rank NOT IN ({Rank.STATUS}, {Rank.AMOUNT}) AND length(value) <= 200"
OPEN_PROMISE = "kind = 'promise' AND status = 'active' AND source IN ('assistant', 'operator')"
# A promise with no date sorts last. The driver sends `date.max` as infinity.
URGENCY = "coalesce(due, 'infinity'::date)"

facts = sa.Table(
    "facts",
    metadata,
    _session(),
    _column("id", sa.Integer, key=True),
    _column("kind", sa.Text),
    _column("key", sa.Text),
    _column("value", sa.Text),
    _column("subject_key", sa.Text),
    _column("subject_value", sa.Text),
    _column("quote", sa.Text),
    _column("origin_seq", sa.Integer),
    _column("origin_turn", sa.Integer),
    _column("origin_date", sa.Date),
    _column("source", sa.Text),
    _column("extractor", sa.Text),
    _column("scope", sa.Text),
    _column("rank", sa.SmallInteger),
    _column("slot", sa.BigInteger),
    sa.Column("due", sa.Date),
    _column("status", sa.Text),
    sa.Column("successor_session_pk", sa.BigInteger),
    sa.Column("successor_id", sa.Integer),
    _one_of("kind", Kind),
    _one_of("source", Source),
    _one_of("status", Status),
    sa.CheckConstraint(
        "extractor IN ('operator', 'remember') OR (quote <> '' AND origin_seq > 0)", name="has_evidence"
    ),
    sa.CheckConstraint("status = 'active' OR (status = 'retracted') = (successor_id IS NULL)", name="has_successor"),
    sa.Index("facts_by_slot", "session_pk", "slot", postgresql_where=sa.text("status = 'active'")),
    sa.Index("facts_by_rank", "session_pk", "rank", "origin_seq", postgresql_where=sa.text("status = 'active'")),
    sa.Index(
        "facts_by_value",
        sa.text("keepline.search_key(value)"),
        "session_pk",
        postgresql_where=sa.text(SEARCHED_BY_VALUE),
    ),
    sa.Index("facts_promised", sa.text(URGENCY), "session_pk", "id", postgresql_where=sa.text(OPEN_PROMISE)),
    sa.Index("facts_by_origin", "session_pk", "origin_seq"),
    sa.Index(
        "facts_outdated", "session_pk", "id", postgresql_where=sa.text("status <> 'active' OR successor_id IS NOT NULL")
    ),
    sa.Index(
        "facts_by_successor",
        "successor_session_pk",
        "successor_id",
        postgresql_where=sa.text("successor_id IS NOT NULL"),
    ),
)

summaries = sa.Table(
    "summaries",
    metadata,
    _session(),
    _column("first_seq", sa.Integer, key=True),
    _column("last_seq", sa.Integer),
    _column("first_turn", sa.Integer),
    _column("last_turn", sa.Integer),
    _column("day", sa.Date),
    _column("text", sa.Text),
    _column("extractor", sa.Text),
)

# What each session has cost at the extractor, as its server reported it.
extractor_calls = sa.Table(
    "extractor_calls",
    metadata,
    _session(),
    _column("model", sa.Text, key=True),
    _column("calls", sa.BigInteger),
    _column("input_tokens", sa.BigInteger),
    _column("output_tokens", sa.BigInteger),
)

# The format of `data` is in recall/postings.py.
postings = sa.Table(
    "postings",
    metadata,
    _session(),
    _column("bucket", sa.SmallInteger, key=True),
    _column("chunk", sa.SmallInteger, key=True),
    _column("data", sa.LargeBinary),
)

user_postings = sa.Table(
    "user_postings",
    metadata,
    _column("tenant", sa.Text, key=True),
    _column("user_id", sa.Text, key=True),
    _column("bucket", sa.SmallInteger, key=True),
    _column("chunk", sa.Integer, key=True),
    _column("data", sa.LargeBinary),
    sa.ForeignKeyConstraint(["tenant", "user_id"], [users.c.tenant, users.c.user_id], ondelete="CASCADE"),
)

# The active facts that follow each user, so that reading the newest does not visit every session. Triggers write it.
user_facts = sa.Table(
    "user_facts",
    metadata,
    _column("session_pk", sa.BigInteger, key=True),
    _column("id", sa.Integer, key=True),
    _column("tenant", sa.Text),
    _column("user_id", sa.Text),
    _column("rank", sa.SmallInteger),
    _column("origin_date", sa.Date),
    sa.ForeignKeyConstraint(["session_pk", "id"], [facts.c.session_pk, facts.c.id], ondelete="CASCADE"),
    sa.Index("user_facts_by_rank", "tenant", "user_id", "rank", "origin_date", "session_pk", "id"),
)

# The record of each build.
builds = sa.Table(
    "builds",
    metadata,
    _session(),
    _column("last_seq", sa.Integer, key=True),
    _column("turn", sa.Integer),
    _column("input_tokens", sa.Integer),
    _column("history_tokens", sa.BigInteger),
    _column("built_at", Time),
    _column("report", sa.JSON),
    sa.Column("id", sa.BigInteger, sa.Identity(always=True), primary_key=True),
    # The digests of its recipe's fields, and the checksum of the body that was sent. An erasure clears both.
    _column("parts", ARRAY(sa.LargeBinary), "'{}'"),
    _column("checksum", sa.BigInteger, "0"),
    _column("erased", sa.Boolean, "false"),
    # The other sessions whose words may be in those parts, and where each one's log ended then.
    _column("quotes", ARRAY(sa.BigInteger), "'{}'"),
    _column("quoted_seqs", ARRAY(sa.Integer), "'{}'"),
    sa.Index("builds_by_age", "built_at"),
    sa.Index("builds_by_quote", "quotes", postgresql_using="gin", postgresql_where=sa.text("quotes <> '{}'")),
)

# Each distinct field of a session's recipes, as JSON. See context/recipe.py.
build_parts = sa.Table(
    "build_parts", metadata, _session(), _column("digest", sa.LargeBinary, key=True), _column("data", sa.LargeBinary)
)

verdicts = sa.Table(
    "verdicts",
    metadata,
    _session(),
    sa.Column("id", sa.BigInteger, sa.Identity(always=True), primary_key=True),
    _column("turn", sa.Integer),
    _column("action", sa.Text),
    _column("draft", sa.Text),
    _column("findings", sa.JSON),
    _column("created_at", Time, "now()"),
    # Where the log ended when the draft was checked, and whether a rewind has since gone back past that.
    _column("last_seq", sa.Integer, "0"),
    _column("rewound", sa.Boolean, "false"),
    sa.Index("verdicts_by_id", "id"),
)

# Pieces of each session's id and user id, to search them by. Triggers write it. An index on `sessions` itself
# would be written again by every turn that moves the session's row.
session_names = sa.Table(
    "session_names",
    metadata,
    _session(),
    _column("is_user_id", sa.Boolean, key=True),
    _column("pieces", ARRAY(sa.Text)),
    sa.Index("session_names_by_piece", "pieces", postgresql_using="gin"),
)

daily_totals = sa.Table(
    "daily_totals",
    metadata,
    _column("tenant", sa.Text, key=True),
    _column("day", sa.Date, key=True),
    _column("contexts", sa.BigInteger, "0"),
    _column("context_tokens", sa.BigInteger, "0"),
    _column("saved_tokens", sa.BigInteger, "0"),
    _column("extractor_calls", sa.BigInteger, "0"),
    _column("extractor_input_tokens", sa.BigInteger, "0"),
    _column("extractor_output_tokens", sa.BigInteger, "0"),
)

# Where the gateway's calls left a session. The keys are hashes of the tenant, the user and the messages up to `seq`:
# all of them, or the last few. An ending is free until a call goes on from it.
endings = sa.Table(
    "endings",
    metadata,
    _session(),
    _column("seq", sa.Integer, key=True),
    sa.Column("whole", sa.LargeBinary),
    sa.Column("recent", sa.LargeBinary),
    _column("free", sa.Boolean, "true"),
    sa.Index("endings_by_whole", "whole", postgresql_where=sa.text("free")),
    sa.Index("endings_by_recent", "recent", "session_pk"),
)

api_keys = sa.Table(
    "api_keys",
    metadata,
    _column("id", sa.Text, key=True),
    _column("tenant", sa.Text),
    _column("name", sa.Text),
    _column("digest", sa.LargeBinary),
    _column("created_at", Time, "now()"),
    sa.Column("revoked_at", Time),
)
