ALTER TABLE keepline.users ADD erased_revision BIGINT DEFAULT 0 NOT NULL;

ALTER TABLE keepline.builds
    ADD id BIGINT GENERATED ALWAYS AS IDENTITY,
    ADD parts BYTEA[] DEFAULT '{}' NOT NULL,
    ADD checksum BIGINT DEFAULT 0 NOT NULL,
    ADD erased BOOLEAN DEFAULT false NOT NULL,
    ADD quotes BIGINT[] DEFAULT '{}' NOT NULL,
    ADD quoted_seqs INTEGER[] DEFAULT '{}' NOT NULL,
    DROP CONSTRAINT builds_pkey,
    ADD PRIMARY KEY (session_pk, last_seq, id);
CREATE INDEX builds_by_age ON keepline.builds (built_at);
CREATE INDEX builds_by_quote ON keepline.builds USING gin (quotes) WHERE quotes <> '{}';

CREATE TABLE keepline.build_parts (
    session_pk BIGINT NOT NULL,
    digest BYTEA NOT NULL,
    data BYTEA NOT NULL,
    PRIMARY KEY (session_pk, digest),
    FOREIGN KEY(session_pk) REFERENCES keepline.sessions (pk) ON DELETE CASCADE
);
