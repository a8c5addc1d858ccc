TRUNCATE keepline.postings;
UPDATE keepline.sessions SET indexed_seq = 0, carry = '';

ALTER TABLE keepline.sessions
    ADD unindexed BOOLEAN GENERATED ALWAYS AS (last_seq > indexed_seq) STORED,
    ADD gives BOOLEAN DEFAULT true NOT NULL,
    ADD takes BOOLEAN DEFAULT true NOT NULL,
    ADD user_chunks INTEGER[] DEFAULT '{}' NOT NULL,
    ADD quotes BIGINT[] DEFAULT '{}' NOT NULL;
CREATE INDEX sessions_unindexed ON keepline.sessions (tenant, user_id) WHERE unindexed;
CREATE INDEX sessions_to_reindex ON keepline.sessions (pk) WHERE unindexed AND NOT pending;

ALTER TABLE keepline.users ADD indexed BIGINT DEFAULT 0 NOT NULL;
ALTER TABLE keepline.messages ADD shared_text TEXT;

CREATE TABLE keepline.user_postings (
    tenant TEXT NOT NULL,
    user_id TEXT NOT NULL,
    bucket SMALLINT NOT NULL,
    chunk INTEGER NOT NULL,
    data BYTEA NOT NULL,
    PRIMARY KEY (tenant, user_id, bucket, chunk),
    FOREIGN KEY(tenant, user_id) REFERENCES keepline.users (tenant, user_id) ON DELETE CASCADE
) WITH (fillfactor = 70, toast_tuple_target = 8160);
ALTER TABLE keepline.user_postings ALTER data SET STORAGE EXTERNAL;

CREATE TABLE keepline.user_facts (
    session_pk BIGINT NOT NULL,
    id INTEGER NOT NULL,
    tenant TEXT NOT NULL,
    user_id TEXT NOT NULL,
    rank SMALLINT NOT NULL,
    origin_date DATE NOT NULL,
    PRIMARY KEY (session_pk, id),
    FOREIGN KEY(session_pk, id) REFERENCES keepline.facts (session_pk, id) ON DELETE CASCADE
);
CREATE INDEX user_facts_by_rank ON keepline.user_facts (tenant, user_id, rank, origin_date, session_pk, id);

CREATE VIEW keepline.facts_that_follow AS
SELECT f.session_pk, f.id, s.tenant, s.user_id, f.rank, f.origin_date
FROM keepline.facts f JOIN keepline.sessions s ON s.pk = f.session_pk
WHERE f.scope = 'user' AND f.status = 'active' AND s.user_id <> '' AND s.gives;
INSERT INTO keepline.user_facts SELECT * FROM keepline.facts_that_follow;

-- Triggers keep `user_facts` equal to that view, whichever statement changes a fact or a session.
CREATE FUNCTION keepline.relist_fact() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    DELETE FROM keepline.user_facts WHERE session_pk = NEW.session_pk AND id = NEW.id;
    INSERT INTO keepline.user_facts SELECT * FROM keepline.facts_that_follow
    WHERE session_pk = NEW.session_pk AND id = NEW.id;
    RETURN NULL;
END $$;
CREATE FUNCTION keepline.relist_session() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    DELETE FROM keepline.user_facts WHERE session_pk = NEW.pk;
    INSERT INTO keepline.user_facts SELECT * FROM keepline.facts_that_follow WHERE session_pk = NEW.pk;
    RETURN NULL;
END $$;
CREATE TRIGGER relist AFTER INSERT OR UPDATE OF status ON keepline.facts
FOR EACH ROW WHEN (NEW.scope = 'user') EXECUTE FUNCTION keepline.relist_fact();
CREATE TRIGGER relist AFTER UPDATE OF user_id, gives ON keepline.sessions
FOR EACH ROW WHEN ((OLD.user_id, OLD.gives) <> (NEW.user_id, NEW.gives)) EXECUTE FUNCTION keepline.relist_session();
