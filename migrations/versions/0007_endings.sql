CREATE TABLE keepline.endings (
    session_pk BIGINT NOT NULL,
    seq INTEGER NOT NULL,
    whole BYTEA,
    recent BYTEA,
    free BOOLEAN DEFAULT true NOT NULL,
    PRIMARY KEY (session_pk, seq),
    FOREIGN KEY(session_pk) REFERENCES keepline.sessions (pk) ON DELETE CASCADE
);
CREATE INDEX endings_by_whole ON keepline.endings (whole) WHERE free;
CREATE INDEX endings_by_recent ON keepline.endings (recent, session_pk);
