CREATE TABLE keepline.sessions (
    pk BIGINT GENERATED ALWAYS AS IDENTITY,
    tenant TEXT NOT NULL,
    id TEXT NOT NULL,
    user_id TEXT DEFAULT '' NOT NULL,
    revision BIGINT DEFAULT 0 NOT NULL,
    version BIGINT DEFAULT 0 NOT NULL,
    rewinds INTEGER DEFAULT 0 NOT NULL,
    last_seq INTEGER DEFAULT 0 NOT NULL,
    last_turn INTEGER DEFAULT 0 NOT NULL,
    user_seq INTEGER DEFAULT 0 NOT NULL,
    last_fact INTEGER DEFAULT 0 NOT NULL,
    history_tokens BIGINT DEFAULT 0 NOT NULL,
    floor INTEGER DEFAULT 1 NOT NULL,
    first_fact INTEGER DEFAULT 1 NOT NULL,
    held INTEGER[] DEFAULT '{}' NOT NULL,
    pinned INTEGER[] DEFAULT '{}' NOT NULL,
    documents_turn INTEGER DEFAULT 0 NOT NULL,
    consolidated_seq INTEGER DEFAULT 0 NOT NULL,
    consolidated_turn INTEGER DEFAULT 0 NOT NULL,
    consolidated_tokens BIGINT DEFAULT 0 NOT NULL,
    due_tokens INTEGER DEFAULT 0 NOT NULL,
    indexed_seq INTEGER DEFAULT 0 NOT NULL,
    embedded_seq INTEGER DEFAULT 0 NOT NULL,
    embedded_model TEXT DEFAULT '' NOT NULL,
    embed_after TIMESTAMPTZ DEFAULT now() NOT NULL,
    pending BOOLEAN GENERATED ALWAYS AS (last_seq > consolidated_seq) STORED,
    unembedded BOOLEAN GENERATED ALWAYS AS (last_seq > embedded_seq) STORED,
    lease_epoch BIGINT DEFAULT 0 NOT NULL,
    leased_until TIMESTAMPTZ DEFAULT now() NOT NULL,
    retry_at TIMESTAMPTZ DEFAULT now() NOT NULL,
    failures INTEGER DEFAULT 0 NOT NULL,
    strikes INTEGER DEFAULT 0 NOT NULL,
    batch_limit INTEGER DEFAULT 0 NOT NULL,
    last_error TEXT DEFAULT '' NOT NULL,
    ttl_seconds INTEGER DEFAULT 0 NOT NULL,
    expires_after TIMESTAMPTZ,
    refused_at TIMESTAMPTZ,
    created_at TIMESTAMPTZ DEFAULT now() NOT NULL,
    updated_at TIMESTAMPTZ DEFAULT now() NOT NULL,
    settings TEXT NOT NULL,
    documents TEXT DEFAULT '[]' NOT NULL,
    carry BYTEA DEFAULT '' NOT NULL,
    PRIMARY KEY (pk),
    CONSTRAINT sessions_name UNIQUE (tenant, id),
    CONSTRAINT watermarks_in_log CHECK (consolidated_seq <= last_seq AND indexed_seq <= last_seq)
);
CREATE INDEX sessions_expiring ON keepline.sessions (expires_after) WHERE expires_after IS NOT NULL;
CREATE INDEX sessions_of_tenant ON keepline.sessions (tenant, pk);
CREATE INDEX sessions_of_user ON keepline.sessions (tenant, user_id, pk) WHERE user_id <> '';
CREATE INDEX sessions_pending ON keepline.sessions (retry_at) WHERE pending;
CREATE INDEX sessions_unembedded ON keepline.sessions (embed_after) WHERE unembedded;

CREATE TABLE keepline.users (
    tenant TEXT NOT NULL,
    user_id TEXT NOT NULL,
    revision BIGINT NOT NULL,
    PRIMARY KEY (tenant, user_id)
);

CREATE TABLE keepline.messages (
    session_pk BIGINT NOT NULL,
    seq INTEGER NOT NULL,
    turn INTEGER NOT NULL,
    tokens INTEGER NOT NULL,
    day DATE NOT NULL,
    created_at TIMESTAMPTZ NOT NULL,
    role TEXT NOT NULL,
    name TEXT NOT NULL,
    meter TEXT NOT NULL,
    message_id TEXT,
    body TEXT NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (session_pk, seq),
    CONSTRAINT known_role CHECK (role IN ('system', 'developer', 'user', 'assistant', 'tool')),
    FOREIGN KEY(session_pk) REFERENCES keepline.sessions (pk) ON DELETE CASCADE
);
CREATE UNIQUE INDEX messages_by_id ON keepline.messages (session_pk, message_id) WHERE message_id IS NOT NULL;

CREATE TABLE keepline.requests (
    session_pk BIGINT NOT NULL,
    request_id TEXT NOT NULL,
    digest BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    first_seq INTEGER NOT NULL,
    last_seq INTEGER NOT NULL,
    count INTEGER NOT NULL,
    rewinds INTEGER NOT NULL,
    PRIMARY KEY (session_pk, request_id),
    FOREIGN KEY(session_pk) REFERENCES keepline.sessions (pk) ON DELETE CASCADE
);

CREATE TABLE keepline.rewinds (
    session_pk BIGINT NOT NULL,
    number INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    PRIMARY KEY (session_pk, number),
    FOREIGN KEY(session_pk) REFERENCES keepline.sessions (pk) ON DELETE CASCADE
);

CREATE TABLE keepline.facts (
    session_pk BIGINT NOT NULL,
    id INTEGER NOT NULL,
    kind TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    about TEXT NOT NULL,
    quote TEXT NOT NULL,
    origin_seq INTEGER NOT NULL,
    origin_turn INTEGER NOT NULL,
    origin_date DATE NOT NULL,
    source TEXT NOT NULL,
    extractor TEXT NOT NULL,
    scope TEXT NOT NULL,
    rank SMALLINT NOT NULL,
    slot BIGINT NOT NULL,
    status TEXT NOT NULL,
    successor_session_pk BIGINT,
    successor_id INTEGER,
    PRIMARY KEY (session_pk, id),
    CONSTRAINT known_kind CHECK (kind IN ('intent', 'entity', 'preference', 'constraint', 'promise', 'completed_step', 'pending_issue')),
    CONSTRAINT known_source CHECK (source IN ('user', 'assistant', 'tool', 'operator')),
    CONSTRAINT known_status CHECK (status IN ('active', 'superseded', 'retracted')),
    CONSTRAINT has_evidence CHECK (extractor = 'operator' OR (quote <> '' AND origin_seq > 0)),
    CONSTRAINT has_successor CHECK ((status = 'superseded') = (successor_id IS NOT NULL)),
    FOREIGN KEY(session_pk) REFERENCES keepline.sessions (pk) ON DELETE CASCADE
);
CREATE INDEX facts_by_origin ON keepline.facts (session_pk, origin_seq);
CREATE INDEX facts_by_rank ON keepline.facts (session_pk, rank, origin_seq) WHERE status = 'active';
CREATE INDEX facts_by_slot ON keepline.facts (session_pk, slot) WHERE status = 'active';
CREATE INDEX facts_by_successor ON keepline.facts (successor_session_pk, successor_id) WHERE successor_id IS NOT NULL;

CREATE TABLE keepline.summaries (
    session_pk BIGINT NOT NULL,
    first_seq INTEGER NOT NULL,
    last_seq INTEGER NOT NULL,
    first_turn INTEGER NOT NULL,
    last_turn INTEGER NOT NULL,
    day DATE NOT NULL,
    text TEXT NOT NULL,
    extractor TEXT NOT NULL,
    PRIMARY KEY (session_pk, first_seq),
    FOREIGN KEY(session_pk) REFERENCES keepline.sessions (pk) ON DELETE CASCADE
);

CREATE TABLE keepline.postings (
    session_pk BIGINT NOT NULL,
    bucket SMALLINT NOT NULL,
    chunk SMALLINT NOT NULL,
    data BYTEA NOT NULL,
    PRIMARY KEY (session_pk, bucket, chunk),
    FOREIGN KEY(session_pk) REFERENCES keepline.sessions (pk) ON DELETE CASCADE
);

CREATE TABLE keepline.builds (
    session_pk BIGINT NOT NULL,
    last_seq INTEGER NOT NULL,
    turn INTEGER NOT NULL,
    input_tokens INTEGER NOT NULL,
    history_tokens BIGINT NOT NULL,
    built_at TIMESTAMPTZ NOT NULL,
    report JSON NOT NULL,
    PRIMARY KEY (session_pk, last_seq),
    FOREIGN KEY(session_pk) REFERENCES keepline.sessions (pk) ON DELETE CASCADE
);

CREATE TABLE keepline.verdicts (
    session_pk BIGINT NOT NULL,
    id BIGINT GENERATED ALWAYS AS IDENTITY,
    turn INTEGER NOT NULL,
    action TEXT NOT NULL,
    draft TEXT NOT NULL,
    findings JSON NOT NULL,
    created_at TIMESTAMPTZ DEFAULT now() NOT NULL,
    PRIMARY KEY (session_pk, id),
    FOREIGN KEY(session_pk) REFERENCES keepline.sessions (pk) ON DELETE CASCADE
);

CREATE TABLE keepline.api_keys (
    id TEXT NOT NULL,
    tenant TEXT NOT NULL,
    name TEXT NOT NULL,
    digest BYTEA NOT NULL,
    created_at TIMESTAMPTZ DEFAULT now() NOT NULL,
    revoked_at TIMESTAMPTZ,
    PRIMARY KEY (id)
);

-- Rows that are rewritten often get room on their page, so that an update touches no index.
ALTER TABLE keepline.sessions SET (fillfactor = 70);
ALTER TABLE keepline.postings SET (fillfactor = 70, toast_tuple_target = 8160);
-- These are written on the request path, or are hashes, and compressing them would cost more than it saves.
ALTER TABLE keepline.sessions ALTER carry SET STORAGE EXTERNAL;
ALTER TABLE keepline.postings ALTER data SET STORAGE EXTERNAL;

CREATE VIEW keepline.session_facts AS
SELECT s.tenant, s.id AS session_id, NULLIF(s.user_id, '') AS user_id, f.id AS fact_id, f.kind, f.key, f.value,
       f.about, f.quote, f.origin_seq, f.origin_turn, f.origin_date, f.source, f.extractor, f.scope, f.status,
       f.successor_id, heir.id AS successor_session_id
FROM keepline.facts f
JOIN keepline.sessions s ON s.pk = f.session_pk
LEFT JOIN keepline.sessions heir ON heir.pk = f.successor_session_pk;

CREATE VIEW keepline.session_messages AS
SELECT s.tenant, s.id AS session_id, NULLIF(s.user_id, '') AS user_id, m.seq, m.turn, m.role, m.name,
       m.text AS content, m.tokens, m.created_at, m.seq = ANY (s.pinned) AS pinned, m.body
FROM keepline.messages m
JOIN keepline.sessions s ON s.pk = m.session_pk;

CREATE VIEW keepline.session_summaries AS
SELECT s.tenant, s.id AS session_id, u.first_seq, u.last_seq, u.first_turn, u.last_turn, u.text AS summary,
       u.extractor
FROM keepline.summaries u
JOIN keepline.sessions s ON s.pk = u.session_pk;

CREATE VIEW keepline.flagged_replies AS
SELECT s.tenant, s.id AS session_id, v.turn, v.action, v.draft, v.findings, v.created_at
FROM keepline.verdicts v
JOIN keepline.sessions s ON s.pk = v.session_pk;

CREATE VIEW keepline.session_overview AS
SELECT s.tenant, s.id AS session_id, NULLIF(s.user_id, '') AS user_id, s.last_seq AS messages,
       s.last_turn AS turns, s.history_tokens,
       (SELECT count(*) FROM keepline.facts f WHERE f.session_pk = s.pk AND f.status = 'active') AS active_facts,
       s.last_seq - s.consolidated_seq AS pending_messages, s.failures AS worker_failures,
       NULLIF(s.last_error, '') AS worker_error,
       b.input_tokens AS context_tokens, b.budget, round(b.fixed::numeric / b.budget, 2) AS budget_pressure,
       b.uncovered_messages, s.refused_at AS budget_refused_at,
       (SELECT count(*) FROM keepline.verdicts v WHERE v.session_pk = s.pk) AS flagged_replies,
       s.created_at, s.updated_at
FROM keepline.sessions s
LEFT JOIN LATERAL (
    SELECT input_tokens, (report ->> 'budget')::int AS budget,
           (report ->> 'uncovered_messages')::int AS uncovered_messages,
           (SELECT sum(value::int) FROM json_each_text(report -> 'tokens')
            WHERE key IN ('pinned', 'tools', 'facts', 'state')) AS fixed
    FROM keepline.builds WHERE session_pk = s.pk ORDER BY last_seq DESC LIMIT 1
) b ON true;
