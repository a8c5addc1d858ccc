ALTER TABLE keepline.facts
    ADD subject_key TEXT NOT NULL DEFAULT '',
    ADD subject_value TEXT NOT NULL DEFAULT '',
    ADD due DATE,
    DROP CONSTRAINT known_status,
    DROP CONSTRAINT has_successor,
    ADD CONSTRAINT known_status CHECK (status IN ('active', 'superseded', 'retracted', 'fulfilled', 'cancelled')),
    ADD CONSTRAINT has_successor CHECK (status = 'active' OR (status = 'retracted') = (successor_id IS NULL));
ALTER TABLE keepline.facts ALTER subject_key DROP DEFAULT, ALTER subject_value DROP DEFAULT;
CREATE INDEX facts_outdated ON keepline.facts (session_pk, id) WHERE status <> 'active' OR successor_id IS NOT NULL;

-- The view is replaced in place, so that roles keep their rights to it.
CREATE OR REPLACE VIEW keepline.session_facts AS
SELECT s.tenant, s.id AS session_id, NULLIF(s.user_id, '') AS user_id, f.id AS fact_id, f.kind, f.key, f.value,
       CASE WHEN f.subject_key = 'user' THEN ''
            ELSE concat_ws(' ', NULLIF(f.subject_key, ''), NULLIF(f.subject_value, '')) END AS about,
       f.quote, f.origin_seq, f.origin_turn, f.origin_date, f.source, f.extractor, f.scope, f.status,
       CASE WHEN f.status <> 'active' THEN f.successor_id END AS successor_id,
       CASE WHEN f.status <> 'active' THEN heir.id END AS successor_session_id,
       f.subject_key, f.subject_value, f.due, later.quote AS later_words
FROM keepline.facts f
JOIN keepline.sessions s ON s.pk = f.session_pk
LEFT JOIN keepline.sessions heir ON heir.pk = f.successor_session_pk
LEFT JOIN keepline.facts later ON (later.session_pk, later.id) = (f.successor_session_pk, f.successor_id);

-- Stored steps may quote secrets, and are taken again on the next build.
UPDATE keepline.sessions SET carry = '', version = version + 1 WHERE carry <> '';

CREATE TABLE keepline.extractor_calls (
    session_pk BIGINT NOT NULL,
    model TEXT NOT NULL,
    calls BIGINT NOT NULL,
    input_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    PRIMARY KEY (session_pk, model),
    FOREIGN KEY(session_pk) REFERENCES keepline.sessions (pk) ON DELETE CASCADE
);

CREATE VIEW keepline.extractor_usage AS
SELECT s.tenant, s.id AS session_id, NULLIF(s.user_id, '') AS user_id, e.model, e.calls, e.input_tokens,
       e.output_tokens
FROM keepline.extractor_calls e
JOIN keepline.sessions s ON s.pk = e.session_pk;
