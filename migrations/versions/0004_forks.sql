ALTER TABLE keepline.sessions ADD family BIGINT;
CREATE INDEX sessions_of_family ON keepline.sessions (family) WHERE family IS NOT NULL;
CREATE INDEX sessions_forked ON keepline.sessions (tenant, user_id) WHERE family IS NOT NULL;

CREATE TABLE keepline.forks (
    session_pk BIGINT NOT NULL,
    source_pk BIGINT NOT NULL,
    seq INTEGER NOT NULL,
    PRIMARY KEY (session_pk),
    FOREIGN KEY(session_pk) REFERENCES keepline.sessions (pk) ON DELETE CASCADE
);

-- Of the copies that forks have made of a fact, all but the one that counts outside the family. That one is in a
-- session that gives its memory, has ended, has later words, or is the oldest, in this order.
CREATE VIEW keepline.doubled_facts AS
SELECT f.session_pk, f.id
FROM keepline.facts f JOIN keepline.sessions s ON s.pk = f.session_pk
WHERE s.family IS NOT NULL AND (
    SELECT true FROM keepline.sessions kin JOIN keepline.facts twin ON twin.session_pk = kin.pk
    WHERE kin.family = s.family AND kin.pk <> s.pk AND kin.user_id = s.user_id
      AND twin.origin_seq = f.origin_seq AND twin.slot = f.slot AND twin.value = f.value
      AND (twin.id = f.id OR (twin.extractor = f.extractor AND f.extractor <> 'operator'))
      AND (kin.gives, twin.status <> 'active', twin.successor_id IS NOT NULL, s.pk)
        > (s.gives, f.status <> 'active', f.successor_id IS NOT NULL, kin.pk)
    LIMIT 1
);
