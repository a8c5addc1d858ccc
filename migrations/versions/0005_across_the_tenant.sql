-- Text less what people vary as they type it: width, case, spaces and punctuation. An email keeps its punctuation.
-- Indexes hold these functions' results, so they use the "C" collation, which no upgrade of the system changes.
CREATE FUNCTION keepline.compact(typed text) RETURNS text LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$ BEGIN
    typed := lower(normalize(typed, NFKC) COLLATE "C");
    IF strpos(typed, '@') > 0 THEN
        RETURN btrim(regexp_replace(typed COLLATE "C", '\s|^mailto:', '', 'g'), '<>"''.,;');
    END IF;
    -- As in +44 (0)20, where the 0 is not dialled.
    typed := replace(typed, '(0)', '');
    RETURN regexp_replace(typed COLLATE "C", '[^a-z0-9\u00c0-\u1fff\u3040-\ufdff\U00020000-\U0003ffff]', '', 'g');
END $$;
-- A long number is filed under its last seven digits, which a country code or a prefix of letters does not change.
CREATE FUNCTION keepline.search_key(typed text) RETURNS text LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
    DECLARE
        whole text := keepline.compact(typed);
        digits text := regexp_replace(whole, '[^0-9]', '', 'g');
    BEGIN
    RETURN CASE WHEN length(digits) >= 7 AND strpos(whole, '@') = 0 THEN right(digits, 7) ELSE whole END;
END $$;
-- Whether `typed` is a way to write a fact's value.
CREATE FUNCTION keepline.spells(typed text, key text, value text) RETURNS boolean
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
    DECLARE
        one text := keepline.compact(typed);
        other text := keepline.compact(value);
        one_digits text := regexp_replace(one, '[^0-9]', '', 'g');
        other_digits text := regexp_replace(other, '[^0-9]', '', 'g');
    BEGIN
    IF one = other OR least(length(one_digits), length(other_digits)) < 7 OR strpos(one || other, '@') > 0 THEN
        RETURN one = other AND one <> '';
    END IF;
    IF key ~ 'phone|mobile' OR typed ~ '^\s*[+＋]' OR value ~ '^[+＋]' THEN
        -- Either may lack the country code, or have a 0 in its place.
        RETURN one_digits LIKE '%' || ltrim(other_digits, '0') OR other_digits LIKE '%' || ltrim(one_digits, '0');
    END IF;
    RETURN one = other_digits OR other = one_digits;
END $$;

-- Ranks 11 and 12 are statuses and amounts, which tell no session from another.
CREATE INDEX facts_by_value ON keepline.facts (keepline.search_key(value), session_pk)
WHERE kind = 'entity' AND rank NOT IN (11, 12) AND length(value) <= 200;
CREATE VIEW keepline.session_identifiers AS
SELECT s.tenant, s.id AS session_id, NULLIF(s.user_id, '') AS user_id, f.id AS fact_id, f.key, f.value, f.status,
       keepline.search_key(f.value) AS search_key
FROM keepline.facts f
JOIN keepline.sessions s ON s.pk = f.session_pk
WHERE f.kind = 'entity' AND f.rank NOT IN (11, 12) AND length(f.value) <= 200 AND f.status <> 'retracted';

-- Every run of five characters. A name that contains some text has all of that text's pieces.
CREATE FUNCTION keepline.pieces(name text) RETURNS text[] LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$ BEGIN
    RETURN ARRAY(SELECT substr(lower(name), start, 5) FROM generate_series(1, length(name) - 4) AS start);
END $$;
CREATE TABLE keepline.session_names (
    session_pk BIGINT NOT NULL,
    is_user_id BOOLEAN NOT NULL,
    pieces TEXT[] COLLATE "C" NOT NULL,
    PRIMARY KEY (session_pk, is_user_id),
    FOREIGN KEY(session_pk) REFERENCES keepline.sessions (pk) ON DELETE CASCADE
);
INSERT INTO keepline.session_names
SELECT pk, false, keepline.pieces(id) FROM keepline.sessions
UNION ALL SELECT pk, true, keepline.pieces(user_id) FROM keepline.sessions WHERE user_id <> '';
-- With fastupdate, every search would also read a list of the latest entries.
CREATE INDEX session_names_by_piece ON keepline.session_names USING gin (pieces) WITH (fastupdate = off);
CREATE FUNCTION keepline.list_names() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF TG_OP = 'INSERT' THEN
        INSERT INTO keepline.session_names VALUES (NEW.pk, false, keepline.pieces(NEW.id));
    END IF;
    IF NEW.user_id <> '' THEN
        INSERT INTO keepline.session_names VALUES (NEW.pk, true, keepline.pieces(NEW.user_id))
        ON CONFLICT (session_pk, is_user_id) DO UPDATE SET pieces = excluded.pieces;
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER list_names AFTER INSERT ON keepline.sessions FOR EACH ROW EXECUTE FUNCTION keepline.list_names();
CREATE TRIGGER list_user_id AFTER UPDATE OF user_id ON keepline.sessions
FOR EACH ROW WHEN (OLD.user_id <> NEW.user_id) EXECUTE FUNCTION keepline.list_names();

CREATE INDEX facts_promised ON keepline.facts (coalesce(due, 'infinity'::date), session_pk, id)
WHERE kind = 'promise' AND status = 'active' AND source IN ('assistant', 'operator');
CREATE VIEW keepline.open_promises AS
SELECT f.tenant, f.session_id, f.user_id, f.fact_id, f.value, f.quote, f.source, f.origin_turn, f.origin_date, f.due,
       coalesce(f.due < (now() AT TIME ZONE 'UTC')::date, false) AS overdue, f.later_words
FROM keepline.session_facts f
JOIN keepline.sessions s ON (s.tenant, s.id) = (f.tenant, f.session_id)
WHERE f.kind = 'promise' AND f.status = 'active' AND f.source IN ('assistant', 'operator')
  AND (SELECT true FROM keepline.doubled_facts d WHERE (d.session_pk, d.id) = (s.pk, f.fact_id)) IS NULL;

CREATE VIEW keepline.user_memory AS
SELECT f.tenant, f.user_id, f.session_id, f.fact_id, f.kind, f.key, f.value, f.about, f.quote, f.origin_date, f.due,
       f.later_words
FROM keepline.session_facts f
JOIN keepline.sessions s ON (s.tenant, s.id) = (f.tenant, f.session_id)
WHERE f.scope = 'user' AND f.status = 'active' AND f.user_id IS NOT NULL AND s.gives
  AND (SELECT true FROM keepline.doubled_facts d WHERE (d.session_pk, d.id) = (s.pk, f.fact_id)) IS NULL;

ALTER TABLE keepline.verdicts ADD last_seq INTEGER DEFAULT 0 NOT NULL, ADD rewound BOOLEAN DEFAULT false NOT NULL;
-- An earlier draft has only its turn and its time. If that turn has no message as old, the turn was rewound.
UPDATE keepline.verdicts v SET last_seq = coalesce((
    SELECT max(m.seq) FROM keepline.messages m
    WHERE m.session_pk = v.session_pk AND m.turn = v.turn AND m.created_at <= v.created_at
), 0);
UPDATE keepline.verdicts v SET rewound = true
WHERE last_seq = 0 AND turn > 0 AND EXISTS (SELECT FROM keepline.rewinds r WHERE r.session_pk = v.session_pk);
CREATE INDEX verdicts_by_id ON keepline.verdicts (id);
CREATE OR REPLACE VIEW keepline.flagged_replies AS
SELECT s.tenant, s.id AS session_id, v.turn, v.action, v.draft, v.findings, v.created_at,
       NULLIF(s.user_id, '') AS user_id, v.rewound
FROM keepline.verdicts v
JOIN keepline.sessions s ON s.pk = v.session_pk;

CREATE TABLE keepline.daily_totals (
    tenant TEXT NOT NULL,
    day DATE NOT NULL,
    contexts BIGINT DEFAULT 0 NOT NULL,
    context_tokens BIGINT DEFAULT 0 NOT NULL,
    saved_tokens BIGINT DEFAULT 0 NOT NULL,
    extractor_calls BIGINT DEFAULT 0 NOT NULL,
    extractor_input_tokens BIGINT DEFAULT 0 NOT NULL,
    extractor_output_tokens BIGINT DEFAULT 0 NOT NULL,
    PRIMARY KEY (tenant, day)
);
INSERT INTO keepline.daily_totals (tenant, day, contexts, context_tokens, saved_tokens)
SELECT s.tenant, (b.built_at AT TIME ZONE 'UTC')::date, count(*), sum(b.input_tokens),
       sum(greatest(b.history_tokens - b.input_tokens, 0))
FROM keepline.builds b
JOIN keepline.sessions s ON s.pk = b.session_pk
GROUP BY 1, 2;
CREATE VIEW keepline.token_usage AS SELECT * FROM keepline.daily_totals;
