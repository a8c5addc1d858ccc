SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA keepline;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE keepline.alembic_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE keepline.api_keys (
    id text NOT NULL,
    tenant text NOT NULL,
    name text NOT NULL,
    digest bytea NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    revoked_at timestamp with time zone
);
CREATE TABLE keepline.builds (
    session_pk bigint NOT NULL,
    last_seq integer NOT NULL,
    turn integer NOT NULL,
    input_tokens integer NOT NULL,
    history_tokens bigint NOT NULL,
    built_at timestamp with time zone NOT NULL,
    report json NOT NULL
);
CREATE TABLE keepline.facts (
    session_pk bigint NOT NULL,
    id integer NOT NULL,
    kind text NOT NULL,
    key text NOT NULL,
    value text NOT NULL,
    about text NOT NULL,
    quote text NOT NULL,
    origin_seq integer NOT NULL,
    origin_turn integer NOT NULL,
    origin_date date NOT NULL,
    source text NOT NULL,
    extractor text NOT NULL,
    scope text NOT NULL,
    rank smallint NOT NULL,
    slot bigint NOT NULL,
    status text NOT NULL,
    successor_session_pk bigint,
    successor_id integer,
    CONSTRAINT has_evidence CHECK (((extractor = 'operator'::text) OR ((quote <> ''::text) AND (origin_seq > 0)))),
    CONSTRAINT has_successor CHECK (((status = 'superseded'::text) = (successor_id IS NOT NULL))),
    CONSTRAINT known_kind CHECK ((kind = ANY (ARRAY['intent'::text, 'entity'::text, 'preference'::text, 'constraint'::text, 'promise'::text, 'completed_step'::text, 'pending_issue'::text]))),
    CONSTRAINT known_source CHECK ((source = ANY (ARRAY['user'::text, 'assistant'::text, 'tool'::text, 'operator'::text]))),
    CONSTRAINT known_status CHECK ((status = ANY (ARRAY['active'::text, 'superseded'::text, 'retracted'::text])))
);
CREATE TABLE keepline.sessions (
    pk bigint NOT NULL,
    tenant text NOT NULL,
    id text NOT NULL,
    user_id text DEFAULT ''::text NOT NULL,
    revision bigint DEFAULT 0 NOT NULL,
    version bigint DEFAULT 0 NOT NULL,
    rewinds integer DEFAULT 0 NOT NULL,
    last_seq integer DEFAULT 0 NOT NULL,
    last_turn integer DEFAULT 0 NOT NULL,
    user_seq integer DEFAULT 0 NOT NULL,
    last_fact integer DEFAULT 0 NOT NULL,
    history_tokens bigint DEFAULT 0 NOT NULL,
    floor integer DEFAULT 1 NOT NULL,
    first_fact integer DEFAULT 1 NOT NULL,
    held integer[] DEFAULT '{}'::integer[] NOT NULL,
    pinned integer[] DEFAULT '{}'::integer[] NOT NULL,
    documents_turn integer DEFAULT 0 NOT NULL,
    consolidated_seq integer DEFAULT 0 NOT NULL,
    consolidated_turn integer DEFAULT 0 NOT NULL,
    consolidated_tokens bigint DEFAULT 0 NOT NULL,
    due_tokens integer DEFAULT 0 NOT NULL,
    indexed_seq integer DEFAULT 0 NOT NULL,
    embedded_seq integer DEFAULT 0 NOT NULL,
    embedded_model text DEFAULT ''::text NOT NULL,
    embed_after timestamp with time zone DEFAULT now() NOT NULL,
    pending boolean GENERATED ALWAYS AS ((last_seq > consolidated_seq)) STORED,
    unembedded boolean GENERATED ALWAYS AS ((last_seq > embedded_seq)) STORED,
    lease_epoch bigint DEFAULT 0 NOT NULL,
    leased_until timestamp with time zone DEFAULT now() NOT NULL,
    retry_at timestamp with time zone DEFAULT now() NOT NULL,
    failures integer DEFAULT 0 NOT NULL,
    strikes integer DEFAULT 0 NOT NULL,
    batch_limit integer DEFAULT 0 NOT NULL,
    last_error text DEFAULT ''::text NOT NULL,
    ttl_seconds integer DEFAULT 0 NOT NULL,
    expires_after timestamp with time zone,
    refused_at timestamp with time zone,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    updated_at timestamp with time zone DEFAULT now() NOT NULL,
    settings text NOT NULL,
    documents text DEFAULT '[]'::text NOT NULL,
    carry bytea DEFAULT '\x'::bytea NOT NULL,
    CONSTRAINT watermarks_in_log CHECK (((consolidated_seq <= last_seq) AND (indexed_seq <= last_seq)))
)
WITH (fillfactor='70');
ALTER TABLE ONLY keepline.sessions ALTER COLUMN carry SET STORAGE EXTERNAL;
CREATE TABLE keepline.verdicts (
    session_pk bigint NOT NULL,
    id bigint NOT NULL,
    turn integer NOT NULL,
    action text NOT NULL,
    draft text NOT NULL,
    findings json NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE VIEW keepline.flagged_replies AS
 SELECT s.tenant,
    s.id AS session_id,
    v.turn,
    v.action,
    v.draft,
    v.findings,
    v.created_at
   FROM (keepline.verdicts v
     JOIN keepline.sessions s ON ((s.pk = v.session_pk)));
CREATE TABLE keepline.messages (
    session_pk bigint NOT NULL,
    seq integer NOT NULL,
    turn integer NOT NULL,
    tokens integer NOT NULL,
    day date NOT NULL,
    created_at timestamp with time zone NOT NULL,
    role text NOT NULL,
    name text NOT NULL,
    meter text NOT NULL,
    message_id text,
    body text NOT NULL,
    text text NOT NULL,
    CONSTRAINT known_role CHECK ((role = ANY (ARRAY['system'::text, 'developer'::text, 'user'::text, 'assistant'::text, 'tool'::text])))
);
CREATE TABLE keepline.postings (
    session_pk bigint NOT NULL,
    bucket smallint NOT NULL,
    chunk smallint NOT NULL,
    data bytea NOT NULL
)
WITH (fillfactor='70', toast_tuple_target='8160');
ALTER TABLE ONLY keepline.postings ALTER COLUMN data SET STORAGE EXTERNAL;
CREATE TABLE keepline.requests (
    session_pk bigint NOT NULL,
    request_id text NOT NULL,
    digest bigint NOT NULL,
    revision bigint NOT NULL,
    first_seq integer NOT NULL,
    last_seq integer NOT NULL,
    count integer NOT NULL,
    rewinds integer NOT NULL
);
CREATE TABLE keepline.rewinds (
    session_pk bigint NOT NULL,
    number integer NOT NULL,
    seq integer NOT NULL
);
CREATE VIEW keepline.session_facts AS
 SELECT s.tenant,
    s.id AS session_id,
    NULLIF(s.user_id, ''::text) AS user_id,
    f.id AS fact_id,
    f.kind,
    f.key,
    f.value,
    f.about,
    f.quote,
    f.origin_seq,
    f.origin_turn,
    f.origin_date,
    f.source,
    f.extractor,
    f.scope,
    f.status,
    f.successor_id,
    heir.id AS successor_session_id
   FROM ((keepline.facts f
     JOIN keepline.sessions s ON ((s.pk = f.session_pk)))
     LEFT JOIN keepline.sessions heir ON ((heir.pk = f.successor_session_pk)));
CREATE VIEW keepline.session_messages AS
 SELECT s.tenant,
    s.id AS session_id,
    NULLIF(s.user_id, ''::text) AS user_id,
    m.seq,
    m.turn,
    m.role,
    m.name,
    m.text AS content,
    m.tokens,
    m.created_at,
    (m.seq = ANY (s.pinned)) AS pinned,
    m.body
   FROM (keepline.messages m
     JOIN keepline.sessions s ON ((s.pk = m.session_pk)));
CREATE VIEW keepline.session_overview AS
 SELECT s.tenant,
    s.id AS session_id,
    NULLIF(s.user_id, ''::text) AS user_id,
    s.last_seq AS messages,
    s.last_turn AS turns,
    s.history_tokens,
    ( SELECT count(*) AS count
           FROM keepline.facts f
          WHERE ((f.session_pk = s.pk) AND (f.status = 'active'::text))) AS active_facts,
    (s.last_seq - s.consolidated_seq) AS pending_messages,
    s.failures AS worker_failures,
    NULLIF(s.last_error, ''::text) AS worker_error,
    b.input_tokens AS context_tokens,
    b.budget,
    round(((b.fixed)::numeric / (b.budget)::numeric), 2) AS budget_pressure,
    b.uncovered_messages,
    s.refused_at AS budget_refused_at,
    ( SELECT count(*) AS count
           FROM keepline.verdicts v
          WHERE (v.session_pk = s.pk)) AS flagged_replies,
    s.created_at,
    s.updated_at
   FROM (keepline.sessions s
     LEFT JOIN LATERAL ( SELECT builds.input_tokens,
            ((builds.report ->> 'budget'::text))::integer AS budget,
            ((builds.report ->> 'uncovered_messages'::text))::integer AS uncovered_messages,
            ( SELECT sum((json_each_text.value)::integer) AS sum
                   FROM json_each_text((builds.report -> 'tokens'::text)) json_each_text(key, value)
                  WHERE (json_each_text.key = ANY (ARRAY['pinned'::text, 'tools'::text, 'facts'::text, 'state'::text]))) AS fixed
           FROM keepline.builds
          WHERE (builds.session_pk = s.pk)
          ORDER BY builds.last_seq DESC
         LIMIT 1) b ON (true));
CREATE TABLE keepline.summaries (
    session_pk bigint NOT NULL,
    first_seq integer NOT NULL,
    last_seq integer NOT NULL,
    first_turn integer NOT NULL,
    last_turn integer NOT NULL,
    day date NOT NULL,
    text text NOT NULL,
    extractor text NOT NULL
);
CREATE VIEW keepline.session_summaries AS
 SELECT s.tenant,
    s.id AS session_id,
    u.first_seq,
    u.last_seq,
    u.first_turn,
    u.last_turn,
    u.text AS summary,
    u.extractor
   FROM (keepline.summaries u
     JOIN keepline.sessions s ON ((s.pk = u.session_pk)));
ALTER TABLE keepline.sessions ALTER COLUMN pk ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME keepline.sessions_pk_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE keepline.users (
    tenant text NOT NULL,
    user_id text NOT NULL,
    revision bigint NOT NULL
);
ALTER TABLE keepline.verdicts ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME keepline.verdicts_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
INSERT INTO keepline.alembic_version VALUES
	('0001');
INSERT INTO keepline.builds VALUES
	(1, 42, 18, 1089, 956, '2027-01-02 15:07:40.308887+00', '{"budget":1500,"mode":"hybrid","mode_reason":"it was asked for","profile":"openai","estimated":false,"tokens":{"pinned":64,"tools":46,"facts":388,"summaries":0,"window":388,"recall":143,"documents":0,"state":10,"framing":50},"omissions":[{"subject":"messages","effect":"left_out","reason":"only the last 9 turns stay raw","first_seq":1,"last_seq":25,"count":25,"ids":[]}],"uncovered_messages":0,"stable_prefix_tokens":907,"stepped":true,"window_start_seq":26,"last_seq":42,"history_tokens":956,"recall":"lexical","recalled_seqs":[2,3,4,5,12],"fact_ids":[19,12,6,13,7,17,14,4,1,2,20,16,18,3,8,15,9],"document_ids":[]}'),
	(2, 29, 14, 478, 671, '2027-01-02 15:07:40.308887+00', '{"budget":700,"mode":"hybrid","mode_reason":"the whole history does not fit","profile":"openai","estimated":false,"tokens":{"pinned":80,"tools":0,"facts":122,"summaries":90,"window":153,"recall":0,"documents":0,"state":0,"framing":33},"omissions":[{"subject":"messages","effect":"left_out","reason":"no room at the last step, which leaves space for the window to grow","first_seq":2,"last_seq":22,"count":21,"ids":[]}],"uncovered_messages":0,"stable_prefix_tokens":478,"stepped":true,"window_start_seq":23,"last_seq":29,"history_tokens":671,"recall":"lexical: nothing out of view matches","recalled_seqs":[],"fact_ids":[7,6,4,5,8],"document_ids":[]}'),
	(3, 1, 1, 182, 12, '2027-01-02 15:07:40.308887+00', '{"budget":8000,"mode":"full","mode_reason":"the whole history fits","profile":"openai","estimated":false,"tokens":{"pinned":46,"tools":0,"facts":107,"summaries":0,"window":12,"recall":0,"documents":0,"state":0,"framing":17},"omissions":[],"uncovered_messages":0,"stable_prefix_tokens":182,"stepped":false,"window_start_seq":1,"last_seq":1,"history_tokens":12,"recall":"not needed: every message is in view","recalled_seqs":[],"fact_ids":[],"document_ids":[]}');
INSERT INTO keepline.facts VALUES
	(1, 1, 'entity', 'phone', '415-555-0171', '', 'My phone number is 415-555-0171.', 1, 1, '2027-01-02', 'user', 'rules', 'user', 3, -4047709985208715288, 'active', NULL, NULL),
	(1, 2, 'entity', 'email', 'ines@example.org', '', 'My email is ines@example.org.', 1, 1, '2027-01-02', 'user', 'rules', 'user', 3, 6050765477929029058, 'active', NULL, NULL),
	(1, 3, 'entity', 'name', 'Ines Okafor', '', 'My name is Ines Okafor.', 1, 1, '2027-01-02', 'user', 'rules', 'user', 3, -8597473270334653156, 'active', NULL, NULL),
	(1, 4, 'entity', 'frame', 'FR-77120', '', 'The frame no is FR-77120.', 2, 1, '2027-01-02', 'user', 'rules', 'session', 3, -7423430212233293916, 'active', NULL, NULL),
	(1, 5, 'entity', 'order_number', '66120045', '', 'My order number is 66120045.', 2, 1, '2027-01-02', 'user', 'rules', 'session', 3, 7743752597209988655, 'superseded', 1, 7),
	(1, 6, 'constraint', 'constraint', 'I am allergic to latex.', '', 'I am allergic to latex.', 2, 1, '2027-01-02', 'user', 'rules', 'user', 2, 4431036926512327888, 'active', NULL, NULL),
	(1, 7, 'entity', 'order_number', '66120054', '', 'Sorry, the order number is 66120054, not 66120045.', 3, 1, '2027-01-02', 'user', 'rules', 'session', 3, -7207311270438454253, 'active', NULL, NULL),
	(1, 8, 'entity', 'tracking_number', 'ZX99001177', 'order_number 66120054', '"tracking_number": "ZX99001177"', 5, 1, '2027-01-02', 'tool', 'rules', 'session', 8, -3894777679185613274, 'active', NULL, NULL),
	(1, 9, 'entity', 'otp_code', '738291', '', '"otp_code": "738291"', 5, 1, '2027-01-02', 'tool', 'rules', 'session', 8, -2139144237469878389, 'active', NULL, NULL),
	(1, 10, 'entity', 'status', 'packed', 'order_number 66120054', '"status": "packed"', 5, 1, '2027-01-02', 'tool', 'rules', 'session', 9, 6093201421722714069, 'superseded', 1, 18),
	(1, 12, 'promise', 'commitment', 'I will send you a new saddle by Friday.', '', 'I will send you a new saddle by Friday.', 6, 1, '2027-01-02', 'assistant', 'rules', 'user', 1, -1754798205337030446, 'active', NULL, NULL),
	(1, 13, 'promise', 'commitment', 'I will refund $35 for the delay.', '', 'I will refund $35 for the delay.', 6, 1, '2027-01-02', 'assistant', 'rules', 'user', 1, 1404253005713277770, 'active', NULL, NULL),
	(1, 14, 'entity', 'identifier', '4111 1111 1111 1111', '', 'Please charge my card 4111 1111 1111 1111 for the rest.', 7, 2, '2027-01-02', 'user', 'rules', 'session', 3, -1795740879596659653, 'active', NULL, NULL),
	(1, 15, 'preference', 'preference', 'I prefer morning deliveries.', '', 'I prefer morning deliveries.', 7, 2, '2027-01-02', 'user', 'rules', 'user', 6, 5705527028674952957, 'active', NULL, NULL),
	(1, 16, 'intent', 'request', 'Please charge my card 4111 1111 1111 1111 for the rest.', '', 'Please charge my card 4111 1111 1111 1111 for the rest.', 7, 2, '2027-01-02', 'user', 'rules', 'session', 5, 1905580192819481344, 'active', NULL, NULL),
	(1, 17, 'entity', 'identifier', 'Tr0mbone77x', '', 'My password is Tr0mbone77x and I can''t log in.', 8, 2, '2027-01-02', 'user', 'rules', 'session', 3, -5581862523024280544, 'active', NULL, NULL),
	(1, 18, 'entity', 'status', 'shipped', 'order_number 66120054', '"status": "shipped"', 12, 3, '2027-01-02', 'tool', 'rules', 'session', 9, 6093201421722714069, 'active', NULL, NULL),
	(1, 11, 'entity', 'amount', '$35', '', 'I will refund $35 for the delay.', 6, 1, '2027-01-02', 'assistant', 'rules', 'session', 10, -7158224661815179151, 'retracted', NULL, NULL),
	(1, 19, 'entity', 'tier', 'gold', 'the loyalty scheme', '', 0, 0, '2027-01-02', 'operator', 'operator', 'session', 0, -8600089842689792341, 'active', NULL, NULL),
	(1, 20, 'intent', 'goal', 'pay by card', '', 'Please charge my card', 7, 2, '2027-01-02', 'user', 'model:small', 'session', 5, -3618170134863016751, 'active', NULL, NULL),
	(2, 1, 'entity', 'phone', '13800138011', '', '我叫周岚，手机号是13800138011，地址是杭州市西湖区文三路88号2幢501。', 1, 1, '2027-01-02', 'user', 'rules', 'user', 3, 1625592165767600994, 'active', NULL, NULL),
	(2, 2, 'entity', 'address', '杭州市西湖区文三路88号2幢501', '', '我叫周岚，手机号是13800138011，地址是杭州市西湖区文三路88号2幢501。', 1, 1, '2027-01-02', 'user', 'rules', 'user', 3, -4034981644625188761, 'active', NULL, NULL),
	(2, 3, 'entity', 'name', '周岚', '', '我叫周岚，手机号是13800138011，地址是杭州市西湖区文三路88号2幢501。', 1, 1, '2027-01-02', 'user', 'rules', 'user', 3, -8597473270334653156, 'active', NULL, NULL),
	(2, 4, 'entity', 'order_number', '2026030700219', '', '订单号2026030700219，别放驿站。', 2, 1, '2027-01-02', 'user', 'rules', 'session', 3, -252026530442643267, 'active', NULL, NULL),
	(2, 5, 'entity', 'identifier', '11010519491231002X', '', '我的身份证号是11010519491231002X。', 2, 1, '2027-01-02', 'user', 'rules', 'session', 3, -4329100071766717982, 'active', NULL, NULL),
	(2, 6, 'constraint', 'constraint', '订单号2026030700219，别放驿站。', '', '订单号2026030700219，别放驿站。', 2, 1, '2027-01-02', 'user', 'rules', 'user', 2, 6855815192828603118, 'active', NULL, NULL),
	(2, 7, 'promise', 'commitment', '我们会在三天内给您补发车灯。', '', '我们会在三天内给您补发车灯。', 3, 1, '2027-01-02', 'assistant', 'rules', 'user', 1, 9072206495711723579, 'active', NULL, NULL),
	(2, 8, 'intent', 'request', '我的验证码是482913，我想退货。', '', '我的验证码是482913，我想退货。', 4, 2, '2027-01-02', 'user', 'rules', 'session', 5, -8735305005797337036, 'active', NULL, NULL);
INSERT INTO keepline.messages VALUES
	(1, 1, 1, 32, '2027-01-02', '2027-01-02 15:07:39.882284+00', 'user', '', 'gpt-4o-mini/1', NULL, '{"role":"user","content":"My name is Ines Okafor. My phone number is 415-555-0171. My email is ines@example.org."}', 'My name is Ines Okafor. My phone number is 415-555-0171. My email is ines@example.org.'),
	(1, 2, 1, 28, '2027-01-02', '2027-01-02 15:07:39.882284+00', 'user', '', 'gpt-4o-mini/1', NULL, '{"role":"user","content":"My order number is 66120045. The frame no is FR-77120. I am allergic to latex."}', 'My order number is 66120045. The frame no is FR-77120. I am allergic to latex.'),
	(1, 3, 1, 21, '2027-01-02', '2027-01-02 15:07:39.882284+00', 'user', '', 'gpt-4o-mini/1', NULL, '{"role":"user","content":"Sorry, the order number is 66120054, not 66120045."}', 'Sorry, the order number is 66120054, not 66120045.'),
	(1, 4, 1, 23, '2027-01-02', '2027-01-02 15:07:39.882284+00', 'assistant', '', 'gpt-4o-mini/1', NULL, '{"role":"assistant","content":null,"tool_calls":[{"id":"c1","type":"function","function":{"name":"lookup","arguments":"{\"order_id\": \"66120054\"}"}}]}', 'lookup({"order_id": "66120054"})'),
	(1, 5, 1, 37, '2027-01-02', '2027-01-02 15:07:39.882284+00', 'tool', '', 'gpt-4o-mini/1', NULL, '{"role":"tool","tool_call_id":"c1","content":"{\"order_id\": \"66120054\", \"status\": \"packed\", \"tracking_number\": \"ZX99001177\", \"otp_code\": \"738291\"}"}', '{"order_id": "66120054", "status": "packed", "tracking_number": "ZX99001177", "otp_code": "738291"}'),
	(1, 6, 1, 23, '2027-01-02', '2027-01-02 15:07:39.882284+00', 'assistant', '', 'gpt-4o-mini/1', NULL, '{"role":"assistant","content":"I will send you a new saddle by Friday. I will refund $35 for the delay."}', 'I will send you a new saddle by Friday. I will refund $35 for the delay.'),
	(1, 7, 2, 29, '2027-01-02', '2027-01-02 15:07:39.882284+00', 'user', '', 'gpt-4o-mini/1', NULL, '{"role":"user","content":"I prefer morning deliveries. Please charge my card 4111 1111 1111 1111 for the rest."}', 'I prefer morning deliveries. Please charge my card 4111 1111 1111 1111 for the rest.'),
	(1, 8, 2, 19, '2027-01-02', '2027-01-02 15:07:39.882284+00', 'user', '', 'gpt-4o-mini/1', NULL, '{"role":"user","content":"My password is Tr0mbone77x and I can''t log in."}', 'My password is Tr0mbone77x and I can''t log in.'),
	(1, 9, 2, 15, '2027-01-02', '2027-01-02 15:07:39.882284+00', 'assistant', '', 'gpt-4o-mini/1', NULL, '{"role":"assistant","content":"What is the verification code that we texted you?"}', 'What is the verification code that we texted you?'),
	(1, 10, 3, 6, '2027-01-02', '2027-01-02 15:07:39.882284+00', 'user', '', 'gpt-4o-mini/1', NULL, '{"role":"user","content":"905617"}', '905617'),
	(1, 11, 3, 23, '2027-01-02', '2027-01-02 15:07:39.882284+00', 'assistant', '', 'gpt-4o-mini/1', NULL, '{"role":"assistant","content":null,"tool_calls":[{"id":"c2","type":"function","function":{"name":"lookup","arguments":"{\"order_id\": \"66120054\"}"}}]}', 'lookup({"order_id": "66120054"})'),
	(1, 12, 3, 20, '2027-01-02', '2027-01-02 15:07:39.882284+00', 'tool', '', 'gpt-4o-mini/1', NULL, '{"role":"tool","tool_call_id":"c2","content":"{\"order_id\": \"66120054\", \"status\": \"shipped\"}"}', '{"order_id": "66120054", "status": "shipped"}'),
	(1, 13, 3, 10, '2027-01-02', '2027-01-02 15:07:39.882284+00', 'assistant', '', 'gpt-4o-mini/1', NULL, '{"role":"assistant","content":"It is on its way."}', 'It is on its way.'),
	(1, 14, 4, 24, '2027-01-02', '2027-01-02 15:07:39.882284+00', 'user', '', 'gpt-4o-mini/1', NULL, '{"role":"user","content":"The weather on day 0 was mild, with a light breeze over the hills and the bay."}', 'The weather on day 0 was mild, with a light breeze over the hills and the bay.'),
	(1, 15, 4, 23, '2027-01-02', '2027-01-02 15:07:39.882284+00', 'assistant', '', 'gpt-4o-mini/1', NULL, '{"role":"assistant","content":"That sounds pleasant, and day 0 seems a good one for a walk along the shore."}', 'That sounds pleasant, and day 0 seems a good one for a walk along the shore.'),
	(1, 16, 5, 24, '2027-01-02', '2027-01-02 15:07:39.882284+00', 'user', '', 'gpt-4o-mini/1', NULL, '{"role":"user","content":"The weather on day 1 was mild, with a light breeze over the hills and the bay."}', 'The weather on day 1 was mild, with a light breeze over the hills and the bay.'),
	(1, 17, 5, 23, '2027-01-02', '2027-01-02 15:07:39.882284+00', 'assistant', '', 'gpt-4o-mini/1', NULL, '{"role":"assistant","content":"That sounds pleasant, and day 1 seems a good one for a walk along the shore."}', 'That sounds pleasant, and day 1 seems a good one for a walk along the shore.'),
	(1, 18, 6, 24, '2027-01-02', '2027-01-02 15:07:39.882284+00', 'user', '', 'gpt-4o-mini/1', NULL, '{"role":"user","content":"The weather on day 2 was mild, with a light breeze over the hills and the bay."}', 'The weather on day 2 was mild, with a light breeze over the hills and the bay.'),
	(1, 19, 6, 23, '2027-01-02', '2027-01-02 15:07:39.882284+00', 'assistant', '', 'gpt-4o-mini/1', NULL, '{"role":"assistant","content":"That sounds pleasant, and day 2 seems a good one for a walk along the shore."}', 'That sounds pleasant, and day 2 seems a good one for a walk along the shore.'),
	(1, 20, 7, 24, '2027-01-02', '2027-01-02 15:07:39.882284+00', 'user', '', 'gpt-4o-mini/1', NULL, '{"role":"user","content":"The weather on day 3 was mild, with a light breeze over the hills and the bay."}', 'The weather on day 3 was mild, with a light breeze over the hills and the bay.'),
	(1, 21, 7, 23, '2027-01-02', '2027-01-02 15:07:39.882284+00', 'assistant', '', 'gpt-4o-mini/1', NULL, '{"role":"assistant","content":"That sounds pleasant, and day 3 seems a good one for a walk along the shore."}', 'That sounds pleasant, and day 3 seems a good one for a walk along the shore.'),
	(1, 22, 8, 24, '2027-01-02', '2027-01-02 15:07:39.882284+00', 'user', '', 'gpt-4o-mini/1', NULL, '{"role":"user","content":"The weather on day 4 was mild, with a light breeze over the hills and the bay."}', 'The weather on day 4 was mild, with a light breeze over the hills and the bay.'),
	(1, 23, 8, 23, '2027-01-02', '2027-01-02 15:07:39.882284+00', 'assistant', '', 'gpt-4o-mini/1', NULL, '{"role":"assistant","content":"That sounds pleasant, and day 4 seems a good one for a walk along the shore."}', 'That sounds pleasant, and day 4 seems a good one for a walk along the shore.'),
	(1, 24, 9, 24, '2027-01-02', '2027-01-02 15:07:39.882284+00', 'user', '', 'gpt-4o-mini/1', NULL, '{"role":"user","content":"The weather on day 5 was mild, with a light breeze over the hills and the bay."}', 'The weather on day 5 was mild, with a light breeze over the hills and the bay.'),
	(1, 25, 9, 23, '2027-01-02', '2027-01-02 15:07:39.882284+00', 'assistant', '', 'gpt-4o-mini/1', NULL, '{"role":"assistant","content":"That sounds pleasant, and day 5 seems a good one for a walk along the shore."}', 'That sounds pleasant, and day 5 seems a good one for a walk along the shore.'),
	(1, 26, 10, 24, '2027-01-02', '2027-01-02 15:07:39.882284+00', 'user', '', 'gpt-4o-mini/1', NULL, '{"role":"user","content":"The weather on day 6 was mild, with a light breeze over the hills and the bay."}', 'The weather on day 6 was mild, with a light breeze over the hills and the bay.'),
	(1, 27, 10, 23, '2027-01-02', '2027-01-02 15:07:39.882284+00', 'assistant', '', 'gpt-4o-mini/1', NULL, '{"role":"assistant","content":"That sounds pleasant, and day 6 seems a good one for a walk along the shore."}', 'That sounds pleasant, and day 6 seems a good one for a walk along the shore.'),
	(1, 28, 11, 24, '2027-01-02', '2027-01-02 15:07:39.882284+00', 'user', '', 'gpt-4o-mini/1', NULL, '{"role":"user","content":"The weather on day 7 was mild, with a light breeze over the hills and the bay."}', 'The weather on day 7 was mild, with a light breeze over the hills and the bay.'),
	(1, 29, 11, 23, '2027-01-02', '2027-01-02 15:07:39.882284+00', 'assistant', '', 'gpt-4o-mini/1', NULL, '{"role":"assistant","content":"That sounds pleasant, and day 7 seems a good one for a walk along the shore."}', 'That sounds pleasant, and day 7 seems a good one for a walk along the shore.'),
	(1, 30, 12, 24, '2027-01-02', '2027-01-02 15:07:39.882284+00', 'user', '', 'gpt-4o-mini/1', NULL, '{"role":"user","content":"The weather on day 8 was mild, with a light breeze over the hills and the bay."}', 'The weather on day 8 was mild, with a light breeze over the hills and the bay.'),
	(1, 31, 12, 23, '2027-01-02', '2027-01-02 15:07:39.882284+00', 'assistant', '', 'gpt-4o-mini/1', NULL, '{"role":"assistant","content":"That sounds pleasant, and day 8 seems a good one for a walk along the shore."}', 'That sounds pleasant, and day 8 seems a good one for a walk along the shore.'),
	(1, 32, 13, 24, '2027-01-02', '2027-01-02 15:07:39.882284+00', 'user', '', 'gpt-4o-mini/1', NULL, '{"role":"user","content":"The weather on day 9 was mild, with a light breeze over the hills and the bay."}', 'The weather on day 9 was mild, with a light breeze over the hills and the bay.'),
	(1, 33, 13, 23, '2027-01-02', '2027-01-02 15:07:39.882284+00', 'assistant', '', 'gpt-4o-mini/1', NULL, '{"role":"assistant","content":"That sounds pleasant, and day 9 seems a good one for a walk along the shore."}', 'That sounds pleasant, and day 9 seems a good one for a walk along the shore.'),
	(1, 34, 14, 24, '2027-01-02', '2027-01-02 15:07:39.882284+00', 'user', '', 'gpt-4o-mini/1', NULL, '{"role":"user","content":"The weather on day 10 was mild, with a light breeze over the hills and the bay."}', 'The weather on day 10 was mild, with a light breeze over the hills and the bay.'),
	(1, 35, 14, 23, '2027-01-02', '2027-01-02 15:07:39.882284+00', 'assistant', '', 'gpt-4o-mini/1', NULL, '{"role":"assistant","content":"That sounds pleasant, and day 10 seems a good one for a walk along the shore."}', 'That sounds pleasant, and day 10 seems a good one for a walk along the shore.'),
	(1, 36, 15, 24, '2027-01-02', '2027-01-02 15:07:39.882284+00', 'user', '', 'gpt-4o-mini/1', NULL, '{"role":"user","content":"The weather on day 11 was mild, with a light breeze over the hills and the bay."}', 'The weather on day 11 was mild, with a light breeze over the hills and the bay.'),
	(1, 37, 15, 23, '2027-01-02', '2027-01-02 15:07:39.882284+00', 'assistant', '', 'gpt-4o-mini/1', NULL, '{"role":"assistant","content":"That sounds pleasant, and day 11 seems a good one for a walk along the shore."}', 'That sounds pleasant, and day 11 seems a good one for a walk along the shore.'),
	(1, 38, 16, 24, '2027-01-02', '2027-01-02 15:07:39.882284+00', 'user', '', 'gpt-4o-mini/1', NULL, '{"role":"user","content":"The weather on day 12 was mild, with a light breeze over the hills and the bay."}', 'The weather on day 12 was mild, with a light breeze over the hills and the bay.'),
	(1, 39, 16, 23, '2027-01-02', '2027-01-02 15:07:39.882284+00', 'assistant', '', 'gpt-4o-mini/1', NULL, '{"role":"assistant","content":"That sounds pleasant, and day 12 seems a good one for a walk along the shore."}', 'That sounds pleasant, and day 12 seems a good one for a walk along the shore.'),
	(1, 40, 17, 24, '2027-01-02', '2027-01-02 15:07:39.882284+00', 'user', '', 'gpt-4o-mini/1', NULL, '{"role":"user","content":"The weather on day 13 was mild, with a light breeze over the hills and the bay."}', 'The weather on day 13 was mild, with a light breeze over the hills and the bay.'),
	(1, 41, 17, 23, '2027-01-02', '2027-01-02 15:07:39.882284+00', 'assistant', '', 'gpt-4o-mini/1', NULL, '{"role":"assistant","content":"That sounds pleasant, and day 13 seems a good one for a walk along the shore."}', 'That sounds pleasant, and day 13 seems a good one for a walk along the shore.'),
	(2, 1, 1, 34, '2027-01-02', '2027-01-02 15:07:39.99292+00', 'user', '', 'gpt-4o/1', NULL, '{"role":"user","content":"我叫周岚，手机号是13800138011，地址是杭州市西湖区文三路88号2幢501。","pin":true}', '我叫周岚，手机号是13800138011，地址是杭州市西湖区文三路88号2幢501。'),
	(2, 2, 1, 30, '2027-01-02', '2027-01-02 15:07:39.99292+00', 'user', '', 'gpt-4o/1', NULL, '{"role":"user","content":"订单号2026030700219，别放驿站。我的身份证号是11010519491231002X。"}', '订单号2026030700219，别放驿站。我的身份证号是11010519491231002X。'),
	(2, 3, 1, 17, '2027-01-02', '2027-01-02 15:07:39.99292+00', 'assistant', '', 'gpt-4o/1', NULL, '{"role":"assistant","content":"我们会在三天内给您补发车灯。"}', '我们会在三天内给您补发车灯。'),
	(2, 4, 2, 14, '2027-01-02', '2027-01-02 15:07:39.99292+00', 'user', '', 'gpt-4o/1', NULL, '{"role":"user","content":"我的验证码是482913，我想退货。"}', '我的验证码是482913，我想退货。'),
	(2, 5, 2, 24, '2027-01-02', '2027-01-02 15:07:39.99292+00', 'user', '', 'gpt-4o/1', NULL, '{"role":"user","content":"The weather on day 0 was mild, with a light breeze over the hills and the bay."}', 'The weather on day 0 was mild, with a light breeze over the hills and the bay.'),
	(2, 6, 2, 23, '2027-01-02', '2027-01-02 15:07:39.99292+00', 'assistant', '', 'gpt-4o/1', NULL, '{"role":"assistant","content":"That sounds pleasant, and day 0 seems a good one for a walk along the shore."}', 'That sounds pleasant, and day 0 seems a good one for a walk along the shore.'),
	(2, 7, 3, 24, '2027-01-02', '2027-01-02 15:07:39.99292+00', 'user', '', 'gpt-4o/1', NULL, '{"role":"user","content":"The weather on day 1 was mild, with a light breeze over the hills and the bay."}', 'The weather on day 1 was mild, with a light breeze over the hills and the bay.'),
	(2, 8, 3, 23, '2027-01-02', '2027-01-02 15:07:39.99292+00', 'assistant', '', 'gpt-4o/1', NULL, '{"role":"assistant","content":"That sounds pleasant, and day 1 seems a good one for a walk along the shore."}', 'That sounds pleasant, and day 1 seems a good one for a walk along the shore.'),
	(2, 9, 4, 24, '2027-01-02', '2027-01-02 15:07:39.99292+00', 'user', '', 'gpt-4o/1', NULL, '{"role":"user","content":"The weather on day 2 was mild, with a light breeze over the hills and the bay."}', 'The weather on day 2 was mild, with a light breeze over the hills and the bay.'),
	(2, 10, 4, 23, '2027-01-02', '2027-01-02 15:07:39.99292+00', 'assistant', '', 'gpt-4o/1', NULL, '{"role":"assistant","content":"That sounds pleasant, and day 2 seems a good one for a walk along the shore."}', 'That sounds pleasant, and day 2 seems a good one for a walk along the shore.'),
	(2, 11, 5, 24, '2027-01-02', '2027-01-02 15:07:39.99292+00', 'user', '', 'gpt-4o/1', NULL, '{"role":"user","content":"The weather on day 3 was mild, with a light breeze over the hills and the bay."}', 'The weather on day 3 was mild, with a light breeze over the hills and the bay.'),
	(2, 12, 5, 23, '2027-01-02', '2027-01-02 15:07:39.99292+00', 'assistant', '', 'gpt-4o/1', NULL, '{"role":"assistant","content":"That sounds pleasant, and day 3 seems a good one for a walk along the shore."}', 'That sounds pleasant, and day 3 seems a good one for a walk along the shore.'),
	(2, 13, 6, 24, '2027-01-02', '2027-01-02 15:07:39.99292+00', 'user', '', 'gpt-4o/1', NULL, '{"role":"user","content":"The weather on day 4 was mild, with a light breeze over the hills and the bay."}', 'The weather on day 4 was mild, with a light breeze over the hills and the bay.'),
	(2, 14, 6, 23, '2027-01-02', '2027-01-02 15:07:39.99292+00', 'assistant', '', 'gpt-4o/1', NULL, '{"role":"assistant","content":"That sounds pleasant, and day 4 seems a good one for a walk along the shore."}', 'That sounds pleasant, and day 4 seems a good one for a walk along the shore.'),
	(2, 15, 7, 24, '2027-01-02', '2027-01-02 15:07:39.99292+00', 'user', '', 'gpt-4o/1', NULL, '{"role":"user","content":"The weather on day 5 was mild, with a light breeze over the hills and the bay."}', 'The weather on day 5 was mild, with a light breeze over the hills and the bay.'),
	(2, 16, 7, 23, '2027-01-02', '2027-01-02 15:07:39.99292+00', 'assistant', '', 'gpt-4o/1', NULL, '{"role":"assistant","content":"That sounds pleasant, and day 5 seems a good one for a walk along the shore."}', 'That sounds pleasant, and day 5 seems a good one for a walk along the shore.'),
	(2, 17, 8, 24, '2027-01-02', '2027-01-02 15:07:39.99292+00', 'user', '', 'gpt-4o/1', NULL, '{"role":"user","content":"The weather on day 6 was mild, with a light breeze over the hills and the bay."}', 'The weather on day 6 was mild, with a light breeze over the hills and the bay.'),
	(2, 18, 8, 23, '2027-01-02', '2027-01-02 15:07:39.99292+00', 'assistant', '', 'gpt-4o/1', NULL, '{"role":"assistant","content":"That sounds pleasant, and day 6 seems a good one for a walk along the shore."}', 'That sounds pleasant, and day 6 seems a good one for a walk along the shore.'),
	(2, 19, 9, 24, '2027-01-02', '2027-01-02 15:07:39.99292+00', 'user', '', 'gpt-4o/1', NULL, '{"role":"user","content":"The weather on day 7 was mild, with a light breeze over the hills and the bay."}', 'The weather on day 7 was mild, with a light breeze over the hills and the bay.'),
	(2, 20, 9, 23, '2027-01-02', '2027-01-02 15:07:39.99292+00', 'assistant', '', 'gpt-4o/1', NULL, '{"role":"assistant","content":"That sounds pleasant, and day 7 seems a good one for a walk along the shore."}', 'That sounds pleasant, and day 7 seems a good one for a walk along the shore.'),
	(2, 21, 10, 24, '2027-01-02', '2027-01-02 15:07:39.99292+00', 'user', '', 'gpt-4o/1', NULL, '{"role":"user","content":"The weather on day 8 was mild, with a light breeze over the hills and the bay."}', 'The weather on day 8 was mild, with a light breeze over the hills and the bay.'),
	(2, 22, 10, 23, '2027-01-02', '2027-01-02 15:07:39.99292+00', 'assistant', '', 'gpt-4o/1', NULL, '{"role":"assistant","content":"That sounds pleasant, and day 8 seems a good one for a walk along the shore."}', 'That sounds pleasant, and day 8 seems a good one for a walk along the shore.'),
	(2, 23, 11, 24, '2027-01-02', '2027-01-02 15:07:39.99292+00', 'user', '', 'gpt-4o/1', NULL, '{"role":"user","content":"The weather on day 9 was mild, with a light breeze over the hills and the bay."}', 'The weather on day 9 was mild, with a light breeze over the hills and the bay.'),
	(2, 24, 11, 23, '2027-01-02', '2027-01-02 15:07:39.99292+00', 'assistant', '', 'gpt-4o/1', NULL, '{"role":"assistant","content":"That sounds pleasant, and day 9 seems a good one for a walk along the shore."}', 'That sounds pleasant, and day 9 seems a good one for a walk along the shore.'),
	(2, 25, 12, 24, '2027-01-02', '2027-01-02 15:07:39.99292+00', 'user', '', 'gpt-4o/1', NULL, '{"role":"user","content":"The weather on day 10 was mild, with a light breeze over the hills and the bay."}', 'The weather on day 10 was mild, with a light breeze over the hills and the bay.'),
	(2, 26, 12, 23, '2027-01-02', '2027-01-02 15:07:39.99292+00', 'assistant', '', 'gpt-4o/1', NULL, '{"role":"assistant","content":"That sounds pleasant, and day 10 seems a good one for a walk along the shore."}', 'That sounds pleasant, and day 10 seems a good one for a walk along the shore.'),
	(2, 27, 13, 24, '2027-01-02', '2027-01-02 15:07:39.99292+00', 'user', '', 'gpt-4o/1', NULL, '{"role":"user","content":"The weather on day 11 was mild, with a light breeze over the hills and the bay."}', 'The weather on day 11 was mild, with a light breeze over the hills and the bay.'),
	(2, 28, 13, 23, '2027-01-02', '2027-01-02 15:07:39.99292+00', 'assistant', '', 'gpt-4o/1', NULL, '{"role":"assistant","content":"That sounds pleasant, and day 11 seems a good one for a walk along the shore."}', 'That sounds pleasant, and day 11 seems a good one for a walk along the shore.'),
	(1, 42, 18, 12, '2027-01-02', '2027-01-02 15:07:40.053471+00', 'user', '', 'gpt-4o-mini/1', NULL, '{"role":"user","content":"What did I say about the order?"}', 'What did I say about the order?'),
	(2, 29, 14, 12, '2027-01-02', '2027-01-02 15:07:40.099611+00', 'user', '', 'gpt-4o/1', NULL, '{"role":"user","content":"What did I say about the order?"}', 'What did I say about the order?'),
	(3, 1, 1, 12, '2027-01-02', '2027-01-02 15:07:40.113691+00', 'user', '', 'gpt-4o/1', NULL, '{"role":"user","content":"What did I say about the order?"}', 'What did I say about the order?');
INSERT INTO keepline.postings VALUES
	(1, 2, 0, '\x022e4f9967050000'),
	(1, 5, 0, '\x05b11cf07604000005b11cf0760b0000'),
	(1, 6, 0, '\x067e235e6b01000006062f3e6d070000'),
	(1, 7, 0, '\x070e2ffe64010000070e2ffe64020000070e2ffe64030000070e2ffe64040000070e2ffe64050000070e2ffe64060000070e2ffe64070000070e2ffe64080000070e2ffe64090000070e2ffe640a0000070e2ffe640b0000070e2ffe640c0000070e2ffe640d0000070e2ffe640e0000070e2ffe640f0000070e2ffe64100000070e2ffe64110000070e2ffe64120000070e2ffe64130000070e2ffe64140000070e2ffe64150000070e2ffe64160000070e2ffe64170000070e2ffe64180000070e2ffe64190000070e2ffe641a0000070e2ffe641b0000070e2ffe641c0000070e2ffe641d0000070e2ffe641e0000070e2ffe641f0000070e2ffe64200000070e2ffe64210000070e2ffe64220000070e2ffe64230000070e2ffe64240000070e2ffe64250000070e2ffe64260000070e2ffe64270000070e2ffe64280000070e2ffe64290000'),
	(1, 8, 0, '\x0839b0796b010000'),
	(1, 12, 0, '\x0c65edd167050000'),
	(1, 13, 0, '\x0dbed51a731200000dbed51a70130000'),
	(1, 19, 0, '\x135700fa731e0000135700fa701f0000'),
	(1, 20, 0, '\x14081f356b010000147ab81d731a0000147ab81d701b0000'),
	(1, 21, 0, '\x15f586e5700f000015f586e57011000015f586e57013000015f586e57015000015f586e57017000015f586e57019000015f586e5701b000015f586e5701d000015f586e5701f000015f586e57021000015f586e57023000015f586e57025000015f586e57027000015f586e570290000'),
	(1, 28, 0, '\x1c65007b670500001c65007b740c0000'),
	(1, 33, 0, '\x21dfdbf4730e000021dfdbf4700f0000'),
	(1, 34, 0, '\x22552de1730e000022552de17310000022552de17312000022552de17314000022552de17316000022552de17318000022552de1731a000022552de1731c000022552de1731e000022552de17320000022552de17322000022552de17324000022552de17326000022552de173280000'),
	(1, 35, 0, '\x235ede9767050000'),
	(1, 36, 0, '\x24eb30fa740c0000'),
	(1, 39, 0, '\x270131ae71030000270131ae76040000270131ae67050000270131ae760b0000270131ae740c0000'),
	(1, 43, 0, '\x2b80600f77080000'),
	(1, 44, 0, '\x2cb5a002730e00002cb5a002731000002cb5a002731200002cb5a002731400002cb5a002731600002cb5a002731800002cb5a002731a00002cb5a002731c00002cb5a002731e00002cb5a002732000002cb5a002732200002cb5a002732400002cb5a002732600002cb5a00273280000'),
	(1, 48, 0, '\x30ab89046d070000'),
	(1, 56, 0, '\x381bb6f373160000381bb6f370170000'),
	(1, 61, 0, '\x3d20aa2c6d020000'),
	(1, 64, 0, '\x40b6b2b074060000'),
	(1, 67, 0, '\x43fae17e8f010000'),
	(1, 69, 0, '\x4544e36b74060000'),
	(1, 72, 0, '\x481d81f174060000'),
	(1, 76, 0, '\x4c7c65aa7c0a0000'),
	(1, 78, 0, '\x4e1e3c0e67050000'),
	(1, 80, 0, '\x506739bf76040000506739bf67050000506739bf760b0000506739bf740c000050b098e5700f000050b098e57011000050b098e57013000050b098e57015000050b098e57017000050b098e57019000050b098e5701b000050b098e5701d000050b098e5701f000050b098e57021000050b098e57023000050b098e57025000050b098e57027000050b098e570290000'),
	(1, 81, 0, '\x51757af86d02000051757af871030000'),
	(1, 84, 0, '\x541f90966b010000541f90966d020000541f909671030000541f909667050000'),
	(1, 85, 0, '\x557a918d700f0000557a918d70110000557a918d70130000557a918d70150000557a918d70170000557a918d70190000557a918d701b0000557a918d701d0000557a918d701f0000557a918d70210000557a918d70230000557a918d70250000557a918d70270000557a918d70290000'),
	(1, 87, 0, '\x575bd60c6d02000057d35e597103000057d35e597604000057d35e596705000057d35e59760b000057d35e59740c0000'),
	(1, 88, 0, '\x58142c5b74060000'),
	(1, 91, 0, '\x5b745438732800005b74543870290000'),
	(1, 110, 0, '\x6ed3d04c730e00006ed3d04c731000006ed3d04c731200006ed3d04c731400006ed3d04c731600006ed3d04c731800006ed3d04c731a00006ed3d04c731c00006ed3d04c731e00006ed3d04c732000006ed3d04c732200006ed3d04c732400006ed3d04c732600006ed3d04c73280000'),
	(1, 116, 0, '\x747c92e76b01000074fc362a6d070000'),
	(1, 119, 0, '\x77155ad67324000077155ad670250000'),
	(1, 122, 0, '\x7a4a6eed77080000'),
	(1, 127, 0, '\x7f5cdd01640100007f5cdd01640200007f5cdd01640300007f5cdd01640400007f5cdd01640500007f5cdd01640600007f5cdd01640700007f5cdd01640800007f5cdd01640900007f5cdd01640a00007f5cdd01640b00007f5cdd01640c00007f5cdd01640d00007f5cdd01640e00007f5cdd01640f00007f5cdd01641000007f5cdd01641100007f5cdd01641200007f5cdd01641300007f5cdd01641400007f5cdd01641500007f5cdd01641600007f5cdd01641700007f5cdd01641800007f5cdd01641900007f5cdd01641a00007f5cdd01641b00007f5cdd01641c00007f5cdd01641d00007f5cdd01641e00007f5cdd01641f00007f5cdd01642000007f5cdd01642100007f5cdd01642200007f5cdd01642300007f5cdd01642400007f5cdd01642500007f5cdd01642600007f5cdd01642700007f5cdd01642800007f5cdd0164290000'),
	(1, 128, 0, '\x80ba15726b01000080d242376d02000080d2423771030000'),
	(1, 130, 0, '\x824abf6a731c0000824abf6a701d0000'),
	(1, 132, 0, '\x84c38ef8700f000084c38ef87011000084c38ef87013000084c38ef87015000084c38ef87017000084c38ef87019000084c38ef8701b000084c38ef8701d000084c38ef8701f000084c38ef87021000084c38ef87023000084c38ef87025000084c38ef87027000084c38ef870290000'),
	(1, 133, 0, '\x8567078d732000008567078d70210000'),
	(1, 134, 0, '\x86746696710300008674669676040000867466966705000086746696760b000086746696740c0000'),
	(1, 135, 0, '\x8781992c730e000087f99c15730e00008781992c7310000087f99c15731000008781992c7312000087f99c15731200008781992c7314000087f99c15731400008781992c7316000087f99c15731600008781992c7318000087f99c15731800008781992c731a000087f99c15731a00008781992c731c000087f99c15731c00008781992c731e000087f99c15731e00008781992c7320000087f99c15732000008781992c7322000087f99c15732200008781992c7324000087f99c15732400008781992c7326000087f99c15732600008781992c7328000087f99c1573280000'),
	(1, 144, 0, '\x908b55b564010000908b55b564020000908b55b564030000908b55b564040000908b55b564050000908b55b564060000908b55b564070000908b55b564080000908b55b56409000090219e787c0a0000908b55b5640a0000908b55b5640b0000908b55b5640c0000908b55b5640d00009029a0e5730e0000908b55b5640e00009029a0e5700f0000908b55b5640f00009029a0e573100000908b55b5641000009029a0e570110000908b55b5641100009029a0e573120000908b55b5641200009029a0e570130000908b55b5641300009029a0e573140000908b55b5641400009029a0e570150000908b55b5641500009029a0e573160000908b55b5641600009029a0e570170000908b55b5641700009029a0e573180000908b55b5641800009029a0e570190000908b55b5641900009029a0e5731a0000908b55b5641a00009029a0e5701b0000908b55b5641b00009029a0e5731c0000908b55b5641c00009029a0e5701d0000908b55b5641d00009029a0e5731e0000908b55b5641e00009029a0e5701f0000908b55b5641f00009029a0e573200000908b55b5642000009029a0e570210000908b55b5642100009029a0e573220000908b55b5642200009029a0e570230000908b55b5642300009029a0e573240000908b55b5642400009029a0e570250000908b55b5642500009029a0e573260000908b55b5642600009029a0e570270000908b55b5642700009029a0e573280000908b55b5642800009029a0e570290000908b55b564290000'),
	(1, 146, 0, '\x924e846c700f0000924e846c70110000924e846c70130000924e846c70150000924e846c70170000924e846c70190000924e846c701b0000924e846c701d0000924e846c701f0000924e846c70210000924e846c70230000924e846c70250000924e846c70270000924e846c70290000'),
	(1, 148, 0, '\x94dfa378700f000094dfa3787011000094dfa3787013000094dfa3787015000094dfa3787017000094dfa3787019000094dfa378701b000094dfa378701d000094dfa378701f000094dfa3787021000094dfa3787023000094dfa3787025000094dfa3787027000094dfa37870290000'),
	(1, 152, 0, '\x989329f56d020000989329f571030000989329f576040000989329f5670500009830157767050000983015777a090000989329f5760b0000989329f5740c0000'),
	(1, 155, 0, '\x9b809ab2740600009b8ed26d731400009b8ed26d70150000'),
	(1, 156, 0, '\x9c20d1df6d070000'),
	(1, 162, 0, '\xa25b5b3d700f0000a25b5b3d70110000a25b5b3d70130000a25b5b3d70150000a25b5b3d70170000a25b5b3d70190000a25b5b3d701b0000a25b5b3d701d0000a25b5b3d701f0000a25b5b3d70210000a25b5b3d70230000a25b5b3d70250000a25b5b3d70270000a25b5b3d70290000'),
	(1, 166, 0, '\xa6f8e3d667050000'),
	(1, 174, 0, '\xae2bb18473180000ae2bb18470190000'),
	(1, 176, 0, '\xb08ef88e67050000'),
	(1, 183, 0, '\xb7efdc8373100000b7efdc8370110000'),
	(1, 185, 0, '\xb934c0fb7e0d0000'),
	(1, 193, 0, '\xc1989ca767050000'),
	(1, 197, 0, '\xc53827ec6d070000c5683f8f77080000'),
	(1, 199, 0, '\xc7a78b3b7a090000'),
	(1, 205, 0, '\xcd2d063b64010000cd3cf8b56d020000cd2d063b64020000cd2d063b64030000cd2d063b64040000cd2d063b64050000cd3a73a774060000cd2d063b64060000cd2d063b64070000cd2d063b64080000cd2d063b64090000cd2d063b640a0000cd2d063b640b0000cd2d063b640c0000cd2d063b640d0000cd2d063b640e0000cd2d063b640f0000cd2d063b64100000cd2d063b64110000cd2d063b64120000cd2d063b64130000cd2d063b64140000cd2d063b64150000cd2d063b64160000cd2d063b64170000cd2d063b64180000cd2d063b64190000cd2d063b641a0000cd2d063b641b0000cd2d063b641c0000cd2d063b641d0000cd2d063b641e0000cd2d063b641f0000cd2d063b64200000cd2d063b64210000cd2d063b64220000cd2d063b64230000cd2d063b64240000cd2d063b64250000cd44534f73260000cd2d063b64260000cd44534f70270000cd2d063b64270000cd2d063b64280000cd2d063b64290000'),
	(1, 206, 0, '\xcece75cc6d020000'),
	(1, 207, 0, '\xcf57cd4c6b010000'),
	(1, 208, 0, '\xd038160367050000d02114fd6d070000'),
	(1, 209, 0, '\xd150d54067050000'),
	(1, 211, 0, '\xd39814166d070000'),
	(1, 212, 0, '\xd408f7886b010000'),
	(1, 213, 0, '\xd546c23577080000'),
	(1, 221, 0, '\xdd974f446b010000'),
	(1, 225, 0, '\xe1f4076571030000e1255da173220000e1255da170230000'),
	(1, 229, 0, '\xe50ff0326b010000'),
	(1, 233, 0, '\xe9b8df566d020000'),
	(1, 236, 0, '\xecb301e374060000'),
	(1, 237, 0, '\xeda12c836d020000'),
	(1, 239, 0, '\xef499bdf6d020000'),
	(1, 240, 0, '\xf0002dc06d020000f0002dc071030000'),
	(1, 241, 0, '\xf134939277080000f1866c7a700f0000f1866c7a70110000f1866c7a70130000f1866c7a70150000f1866c7a70170000f1866c7a70190000f1866c7a701b0000f1866c7a701d0000f1866c7a701f0000f1866c7a70210000f1866c7a70230000f1866c7a70250000f1866c7a70270000f1866c7a70290000'),
	(1, 244, 0, '\xf42b801c6d070000f46be8616d070000'),
	(1, 247, 0, '\xf7c8f9dba4070000f75c1a6b730e0000f75c1a6b73100000f75c1a6b73120000f75c1a6b73140000f75c1a6b73160000f75c1a6b73180000f75c1a6b731a0000f75c1a6b731c0000f75c1a6b731e0000f75c1a6b73200000f75c1a6b73220000f75c1a6b73240000f75c1a6b73260000f75c1a6b73280000'),
	(1, 252, 0, '\xfc1a2c356b010000fcf863296b010000'),
	(1, 254, 0, '\xfe4dd3fb7a090000'),
	(2, 1, 0, '\x01c883a750010000'),
	(2, 2, 0, '\x025ea63e5001000002a11c1a68040000'),
	(2, 3, 0, '\x03e4db5568040000'),
	(2, 7, 0, '\x070e2ffe64010000070e2ffe64020000070e2ffe64030000070e2ffe64040000070e2ffe64050000070e2ffe64060000070e2ffe64070000070e2ffe64080000070e2ffe64090000070e2ffe640a0000070e2ffe640b0000070e2ffe640c0000070e2ffe640d0000070e2ffe640e0000070e2ffe640f0000070e2ffe64100000070e2ffe64110000070e2ffe64120000070e2ffe64130000070e2ffe64140000070e2ffe64150000070e2ffe64160000070e2ffe64170000070e2ffe64180000070e2ffe64190000070e2ffe641a0000070e2ffe641b0000070e2ffe641c0000'),
	(2, 12, 0, '\x0cde5db550010000'),
	(2, 13, 0, '\x0dbed51a500100000dbed51a730900000dbed51a700a0000'),
	(2, 14, 0, '\x0e29d1bb5c020000'),
	(2, 15, 0, '\x0fec7b6b64030000'),
	(2, 18, 0, '\x12c2966568040000'),
	(2, 19, 0, '\x135700fa73150000135700fa70160000'),
	(2, 20, 0, '\x147ab81d73110000147ab81d70120000'),
	(2, 21, 0, '\x15f586e57006000015f586e57008000015f586e5700a000015f586e5700c000015f586e5700e000015f586e57010000015f586e57012000015f586e57014000015f586e57016000015f586e57018000015f586e5701a000015f586e5701c0000'),
	(2, 29, 0, '\x1d84fcaa64030000'),
	(2, 31, 0, '\x1f10e941500100001f4ee906500100001fb2253164030000'),
	(2, 32, 0, '\x20dd2e0864030000'),
	(2, 33, 0, '\x21b7f17d6403000021dfdbf47305000021dfdbf470060000'),
	(2, 34, 0, '\x228e6e366403000022552de17305000022552de17307000022552de17309000022552de1730b000022552de1730d000022552de1730f000022552de17311000022552de17313000022552de17315000022552de17317000022552de17319000022552de1731b0000'),
	(2, 37, 0, '\x25cab1785001000025c022d05c020000'),
	(2, 40, 0, '\x28d041125c02000028d6dfcd68040000'),
	(2, 44, 0, '\x2c194be35c0200002cb5a002730500002cb5a002730700002cb5a002730900002cb5a002730b00002cb5a002730d00002cb5a002730f00002cb5a002731100002cb5a002731300002cb5a002731500002cb5a002731700002cb5a002731900002cb5a002731b0000'),
	(2, 46, 0, '\x2ebc3f7950010000'),
	(2, 47, 0, '\x2f28527468040000'),
	(2, 50, 0, '\x32ef52f450010000'),
	(2, 51, 0, '\x338dd15150010000'),
	(2, 56, 0, '\x381bb6f3730d0000381bb6f3700e0000'),
	(2, 57, 0, '\x397d419650010000'),
	(2, 59, 0, '\x3b8363a064030000'),
	(2, 64, 0, '\x406450905c02000040521de864030000'),
	(2, 66, 0, '\x42332c785c020000'),
	(2, 68, 0, '\x44081d3764030000'),
	(2, 70, 0, '\x4662844950010000'),
	(2, 77, 0, '\x4d45edc650010000'),
	(2, 78, 0, '\x4e8256f868040000'),
	(2, 80, 0, '\x50b098e57006000050b098e57008000050b098e5700a000050b098e5700c000050b098e5700e000050b098e57010000050b098e57012000050b098e57014000050b098e57016000050b098e57018000050b098e5701a000050b098e5701c0000'),
	(2, 85, 0, '\x55a994e968040000557a918d70060000557a918d70080000557a918d700a0000557a918d700c0000557a918d700e0000557a918d70100000557a918d70120000557a918d70140000557a918d70160000557a918d70180000557a918d701a0000557a918d701c0000'),
	(2, 86, 0, '\x5629498f68040000'),
	(2, 87, 0, '\x57c606785c020000'),
	(2, 88, 0, '\x58649e075c020000'),
	(2, 90, 0, '\x5abed2e9500100005abed2e964030000'),
	(2, 94, 0, '\x5e71f3bf50010000'),
	(2, 98, 0, '\x621ead1d64030000'),
	(2, 101, 0, '\x654d5bec5001000065e00d9164030000'),
	(2, 102, 0, '\x6663de0364030000'),
	(2, 104, 0, '\x6810546768040000'),
	(2, 108, 0, '\x6c1cb75d50010000'),
	(2, 109, 0, '\x6dd2cd6950010000'),
	(2, 110, 0, '\x6eb28b7d5c0200006ed3d04c730500006ed3d04c730700006ed3d04c730900006ed3d04c730b00006ed3d04c730d00006ed3d04c730f00006ed3d04c731100006ed3d04c731300006ed3d04c731500006ed3d04c731700006ed3d04c731900006ed3d04c731b0000'),
	(2, 112, 0, '\x704df89350010000'),
	(2, 113, 0, '\x716c1a6150010000'),
	(2, 115, 0, '\x73895eac50010000'),
	(2, 119, 0, '\x77155ad6731b000077155ad6701c0000'),
	(2, 122, 0, '\x7aa336e25c020000'),
	(2, 127, 0, '\x7f5cdd01640100007f5cdd01640200007f5cdd01640300007f5cdd01640400007f5cdd01640500007f5cdd01640600007f5cdd01640700007f5cdd01640800007f5cdd01640900007f5cdd01640a00007f5cdd01640b00007f5cdd01640c00007f5cdd01640d00007f5cdd01640e00007f5cdd01640f00007f5cdd01641000007f5cdd01641100007f5cdd01641200007f5cdd01641300007f5cdd01641400007f5cdd01641500007f5cdd01641600007f5cdd01641700007f5cdd01641800007f5cdd01641900007f5cdd01641a00007f5cdd01641b00007f5cdd01641c0000'),
	(2, 128, 0, '\x8056457e50010000809b697d5c020000803a000964030000'),
	(2, 130, 0, '\x824abf6a73130000824abf6a70140000'),
	(2, 132, 0, '\x84ea6ea45001000084c38ef87006000084c38ef87008000084c38ef8700a000084c38ef8700c000084c38ef8700e000084c38ef87010000084c38ef87012000084c38ef87014000084c38ef87016000084c38ef87018000084c38ef8701a000084c38ef8701c0000'),
	(2, 133, 0, '\x8567078d731700008567078d70180000'),
	(2, 135, 0, '\x8781992c7305000087f99c15730500008781992c7307000087f99c15730700008781992c7309000087f99c15730900008781992c730b000087f99c15730b00008781992c730d000087f99c15730d00008781992c730f000087f99c15730f00008781992c7311000087f99c15731100008781992c7313000087f99c15731300008781992c7315000087f99c15731500008781992c7317000087f99c15731700008781992c7319000087f99c15731900008781992c731b000087f99c15731b0000'),
	(2, 139, 0, '\x8b68c616500100008b68c6165c020000'),
	(2, 140, 0, '\x8c46eaec50010000'),
	(2, 144, 0, '\x908b55b564010000908b55b564020000908b55b564030000908b55b5640400009029a0e573050000908b55b5640500009029a0e570060000908b55b5640600009029a0e573070000908b55b5640700009029a0e570080000908b55b5640800009029a0e573090000908b55b5640900009029a0e5700a0000908b55b5640a00009029a0e5730b0000908b55b5640b00009029a0e5700c0000908b55b5640c00009029a0e5730d0000908b55b5640d00009029a0e5700e0000908b55b5640e00009029a0e5730f0000908b55b5640f00009029a0e570100000908b55b5641000009029a0e573110000908b55b5641100009029a0e570120000908b55b5641200009029a0e573130000908b55b5641300009029a0e570140000908b55b5641400009029a0e573150000908b55b5641500009029a0e570160000908b55b5641600009029a0e573170000908b55b5641700009029a0e570180000908b55b5641800009029a0e573190000908b55b5641900009029a0e5701a0000908b55b5641a00009029a0e5731b0000908b55b5641b00009029a0e5701c0000908b55b5641c0000'),
	(2, 146, 0, '\x92d001b168040000924e846c70060000924e846c70080000924e846c700a0000924e846c700c0000924e846c700e0000924e846c70100000924e846c70120000924e846c70140000924e846c70160000924e846c70180000924e846c701a0000924e846c701c0000'),
	(2, 148, 0, '\x944a205e5c02000094dfa3787006000094dfa3787008000094dfa378700a000094dfa378700c000094dfa378700e000094dfa3787010000094dfa3787012000094dfa3787014000094dfa3787016000094dfa3787018000094dfa378701a000094dfa378701c0000'),
	(2, 149, 0, '\x95a4da6b5c020000'),
	(2, 154, 0, '\x9a16447e500100009a4b90eb5c0200009a4b90eb68040000'),
	(2, 155, 0, '\x9b8ed26d730b00009b8ed26d700c0000'),
	(2, 160, 0, '\xa0c8795350010000'),
	(2, 162, 0, '\xa25b5b3d70060000a25b5b3d70080000a25b5b3d700a0000a25b5b3d700c0000a25b5b3d700e0000a25b5b3d70100000a25b5b3d70120000a25b5b3d70140000a25b5b3d70160000a25b5b3d70180000a25b5b3d701a0000a25b5b3d701c0000'),
	(2, 164, 0, '\xa4430edd64030000'),
	(2, 169, 0, '\xa90bec505c020000'),
	(2, 170, 0, '\xaa0c05c250010000'),
	(2, 174, 0, '\xaebb464450010000ae2bb184730f0000ae2bb18470100000'),
	(2, 175, 0, '\xaf31dcb368040000'),
	(2, 179, 0, '\xb35bc1c25c020000b3600b6164030000'),
	(2, 181, 0, '\xb55170aa5c020000'),
	(2, 183, 0, '\xb7efdc8373070000b7efdc8370080000'),
	(2, 185, 0, '\xb932b94664030000'),
	(2, 187, 0, '\xbbbe1ed050010000'),
	(2, 189, 0, '\xbd3577ad50010000'),
	(2, 190, 0, '\xbe5ce81068040000'),
	(2, 191, 0, '\xbf1288e750010000'),
	(2, 195, 0, '\xc3bdfd4650010000c376c2975c020000'),
	(2, 197, 0, '\xc582104964030000'),
	(2, 199, 0, '\xc7fe94725c020000'),
	(2, 200, 0, '\xc830c7405c020000'),
	(2, 205, 0, '\xcd2d063b64010000cd2d063b64020000cd2d063b64030000cd2d063b64040000cd2d063b64050000cd2d063b64060000cd2d063b64070000cd2d063b64080000cd2d063b64090000cd2d063b640a0000cd2d063b640b0000cd2d063b640c0000cd2d063b640d0000cd2d063b640e0000cd2d063b640f0000cd2d063b64100000cd2d063b64110000cd2d063b64120000cd2d063b64130000cd2d063b64140000cd2d063b64150000cd2d063b64160000cd2d063b64170000cd2d063b64180000cd2d063b64190000cd2d063b641a0000cd2d063b641b0000cd2d063b641c0000'),
	(2, 206, 0, '\xce9f6db768040000'),
	(2, 213, 0, '\xd5f7400968040000'),
	(2, 215, 0, '\xd7a3dc2a5c020000'),
	(2, 216, 0, '\xd85b3fe050010000'),
	(2, 225, 0, '\xe1255da173190000e1255da1701a0000'),
	(2, 229, 0, '\xe50dc27f50010000'),
	(2, 230, 0, '\xe6ac301650010000'),
	(2, 241, 0, '\xf1866c7a70060000f1866c7a70080000f1866c7a700a0000f1866c7a700c0000f1866c7a700e0000f1866c7a70100000f1866c7a70120000f1866c7a70140000f1866c7a70160000f1866c7a70180000f1866c7a701a0000f1866c7a701c0000'),
	(2, 242, 0, '\xf26976b976010000f24f3a0850010000f26976b982020000'),
	(2, 243, 0, '\xf3b0f2fa50010000f3d0778464030000'),
	(2, 244, 0, '\xf4f9073750010000'),
	(2, 245, 0, '\xf551cc975c020000'),
	(2, 246, 0, '\xf6bdb08850010000'),
	(2, 247, 0, '\xf75c1a6b73050000f75c1a6b73070000f75c1a6b73090000f75c1a6b730b0000f75c1a6b730d0000f75c1a6b730f0000f75c1a6b73110000f75c1a6b73130000f75c1a6b73150000f75c1a6b73170000f75c1a6b73190000f75c1a6b731b0000'),
	(2, 248, 0, '\xf8a9093564030000'),
	(2, 253, 0, '\xfdc5c9a05c020000fd05ab9068040000'),
	(2, 255, 0, '\xffb5c8f55c020000');
INSERT INTO keepline.requests VALUES
	(1, '5058f7de692c443290ec49fb', -2060693407159444351, 1, 1, 41, 0, 0),
	(1, '81736c2b62aac60106a3d6a5', 5299185303582421317, 3, 0, 0, 19, 0),
	(1, 'fac2ace6f214cc453d5c0b64', -5072394652556080103, 4, 0, 0, 20, 0),
	(2, '40c88f346646e880fb1e18eb', -5999867099634944497, 1, 1, 28, 0, 0),
	(1, '5e40bd0fd60ac1db5a730fec', -218150528771633543, 5, 42, 42, 0, 0),
	(2, '713d8b6f18002ebce7f63d15', -218150528771633543, 2, 29, 29, 0, 0),
	(3, 'ef39ab3b4c2f1af3706ab75d', -218150528771633543, 1, 1, 1, 0, 0);
INSERT INTO keepline.sessions OVERRIDING SYSTEM VALUE VALUES
	(1, 'default', 'bicycle', 'ines', 5, 308676128566134421, 0, 42, 18, 42, 20, 956, 26, 21, '{}', '{}', 0, 41, 17, 944, 834, 41, 0, '', '2027-01-02 15:07:39.835484+00', DEFAULT, DEFAULT, 2, '2027-01-02 15:07:40.049655+00', '2027-01-02 15:07:40.049655+00', 0, 0, 0, '', 2000000000, '2090-05-19 18:41:00.055803+00', NULL, '2027-01-02 15:07:39.835484+00', '2027-01-02 15:07:40.055803+00', '{"model":"gpt-4o-mini","max_input_tokens":1500,"context_window":9000,"reserve_output_tokens":500,"mode":"hybrid","profile":"openai","system":"You work for a bicycle shop.","blocks":{"sale":"头盔不参加满减"},"tools":[{"type":"function","function":{"name":"lookup","parameters":{"type":"object","properties":{}}}},{"type":"function","function":{"name":"refund","parameters":{"type":"object","properties":{}}}}],"state":{"step":2},"shares":{"documents":10.0,"recall":20.0,"facts":30.0,"summaries":20.0,"window":10.0},"max_raw_turns":9,"max_tool_result_tokens":700,"projections":{"refund":"status"},"recall":"lexical","guards":[{"pattern":"free","when":"helmet","unless":"not","name":"helmets"}],"fact_rules":[{"key":"frame","keywords":["frame no"],"pattern":"","kind":"entity"}],"ttl_seconds":2000000000}', '[]', '\x94919bc40c47ab58d91d48b6bd2af870032a141a9080dc001197d9326f70657261746f7220746965723a20c2ab676f6c64c2bb206f6620c2ab746865206c6f79616c747920736368656d65c2bb0a0ca56661637473aa323032372d30312d303200c39192011397d9467475726e203120617373697374616e742070726f6d6973653a20c2ab492077696c6c2073656e6420796f752061206e657720736164646c65206279204672696461792ec2bb0a12a56661637473aa323032372d30312d303206c39192010c97d9347475726e2031207573657220636f6e73747261696e743a20c2ab4920616d20616c6c657267696320746f206c617465782ec2bb0a0ea56661637473aa323032372d30312d303202c39192010697d93f7475726e203120617373697374616e742070726f6d6973653a20c2ab492077696c6c20726566756e642024333520666f72207468652064656c61792ec2bb0a11a56661637473aa323032372d30312d303206c39192010d97d9637475726e20312075736572206f726465725f6e756d6265723a20c2ab3636313230303534c2bb2066726f6d20c2ab536f7272792c20746865206f72646572206e756d6265722069732036363132303035342c206e6f742036363132303034352ec2bb0a20a56661637473aa323032372d30312d303203c39192010797d9607475726e20322075736572206964656e7469666965723a20c2ab5472306d626f6e65373778c2bb2066726f6d20c2ab4d792070617373776f7264206973205472306d626f6e6537377820616e6420492063616e2774206c6f6720696e2ec2bb0a20a56661637473aa323032372d30312d303208c39192011197d9717475726e20322075736572206964656e7469666965723a20c2ab34313131203131313120313131312031313131c2bb2066726f6d20c2ab506c6561736520636861726765206d792063617264203431313120313131312031313131203131313120666f722074686520726573742ec2bb0a2aa56661637473aa323032372d30312d303207c39192010e97d9437475726e20312075736572206672616d653a20c2ab46522d3737313230c2bb2066726f6d20c2ab546865206672616d65206e6f2069732046522d37373132302ec2bb0a18a56661637473aa323032372d30312d303202c39192010497d94e7475726e203120757365722070686f6e653a20c2ab3431352d3535352d30313731c2bb2066726f6d20c2ab4d792070686f6e65206e756d626572206973203431352d3535352d303137312ec2bb0a1da56661637473aa323032372d30312d303201c39192010197d94f7475726e2031207573657220656d61696c3a20c2ab696e6573406578616d706c652e6f7267c2bb2066726f6d20c2ab4d7920656d61696c20697320696e6573406578616d706c652e6f72672ec2bb0a15a56661637473aa323032372d30312d303201c39192010297d9487475726e2032207573657220696e74656e7420676f616c3a20c2ab7061792062792063617264c2bb2066726f6d20c2ab506c6561736520636861726765206d792063617264c2bb0a13a56661637473aa323032372d30312d303207c39192011497d9507475726e2032207573657220696e74656e743a20c2ab506c6561736520636861726765206d792063617264203431313120313131312031313131203131313120666f722074686520726573742ec2bb0a1ca56661637473aa323032372d30312d303207c39192011097d95a7475726e203320746f6f6c207374617475733a20c2ab73686970706564c2bb206f6620c2ab6f726465725f6e756d626572203636313230303534c2bb2066726f6d20c2ab22737461747573223a20227368697070656422c2bb0a1da56661637473aa323032372d30312d30320cc39192011297d9437475726e20312075736572206e616d653a20c2ab496e6573204f6b61666f72c2bb2066726f6d20c2ab4d79206e616d6520697320496e6573204f6b61666f722ec2bb0a19a56661637473aa323032372d30312d303201c39192010397d9497475726e203120746f6f6c20747261636b696e675f6e756d6265723a20c2ab5a583939303031313737c2bb206f6620c2ab6f726465725f6e756d626572203636313230303534c2bb0a16a56661637473aa323032372d30312d303205c39192010897d9397475726e2032207573657220707265666572656e63653a20c2ab4920707265666572206d6f726e696e672064656c697665726965732ec2bb0a0da56661637473aa323032372d30312d303207c29192010f97d9217475726e203120746f6f6c206f74705f636f64653a20c2ab373338323931c2bb0a0ba56661637473aa323032372d30312d303205c291920109c3901590952ac40c47ab58d91d48b6bd2af870039597d9377475726e203120617373697374616e743a20c2ab6c6f6f6b7570287b226f726465725f6964223a20223636313230303534227d29c2bb0a11a6726563616c6caa323032372d30312d303204c29097d9447475726e203120757365723a20c2ab536f7272792c20746865206f72646572206e756d6265722069732036363132303035342c206e6f742036363132303034352ec2bb0a18a6726563616c6caa323032372d30312d303203c29097d9887475726e203120746f6f6c202873696e63652073757065727365646564293a20c2ab7b226f726465725f6964223a20223636313230303534222c2022737461747573223a20227061636b6564222c2022747261636b696e675f6e756d626572223a20225a583939303031313737222c20226f74705f636f6465223a2022373338323931227dc2bb0a2ca6726563616c6caa323032372d30312d303205c29097d9737475726e20312075736572202873696e63652073757065727365646564293a20c2ab4d79206f72646572206e756d6265722069732036363132303034352e20546865206672616d65206e6f2069732046522d37373132302e204920616d20616c6c657267696320746f206c617465782ec2bb0a23a6726563616c6caa323032372d30312d303202c29097d93f7475726e203320746f6f6c3a20c2ab7b226f726465725f6964223a20223636313230303534222c2022737461747573223a202273686970706564227dc2bb0a17a6726563616c6caa323032372d30312d30320cc290c3a76c65786963616cc40000'),
	(2, 'default', '车灯', 'zhou', 2, 2100670590881041835, 0, 29, 14, 29, 8, 671, 23, 9, '{1}', '{1}', 0, 28, 13, 659, 392, 28, 0, '', '2027-01-02 15:07:39.989422+00', DEFAULT, DEFAULT, 2, '2027-01-02 15:07:40.093219+00', '2027-01-02 15:07:40.093219+00', 0, 0, 0, '', 0, NULL, NULL, '2027-01-02 15:07:39.989422+00', '2027-01-02 15:07:40.099854+00', '{"max_input_tokens":700,"shares":{"documents":35.0,"recall":25.0,"facts":20.0,"summaries":8.0,"window":12.0}}', '[]', '\x94919bc40c054546fa6dc8fa2ae3bdaa691d08179101809697d9497475726e203120617373697374616e742070726f6d6973653a20c2abe68891e4bbace4bc9ae59ca8e4b889e5a4a9e58685e7bb99e682a8e8a1a5e58f91e8bda6e781afe38082c2bb0a15a56661637473aa323032372d30312d303203c39192020797d9457475726e2031207573657220636f6e73747261696e743a20c2abe8aea2e58d95e58fb732303236303330373030323139efbc8ce588abe694bee9a9bfe7ab99e38082c2bb0a16a56661637473aa323032372d30312d303202c39192020697d95e7475726e20312075736572206f726465725f6e756d6265723a20c2ab32303236303330373030323139c2bb2066726f6d20c2abe8aea2e58d95e58fb732303236303330373030323139efbc8ce588abe694bee9a9bfe7ab99e38082c2bb0a1fa56661637473aa323032372d30312d303202c39192020497d9637475726e20312075736572206964656e7469666965723a20c2ab313130313035313934393132333130303258c2bb2066726f6d20c2abe68891e79a84e8baabe4bbbde8af81e58fb7e698af313130313035313934393132333130303258e38082c2bb0a1ea56661637473aa323032372d30312d303202c39192020597d9437475726e2032207573657220696e74656e743a20c2abe68891e79a84e9aa8ce8af81e7a081e698af343832393133efbc8ce68891e683b3e98080e8b4a7e38082c2bb0a12a56661637473aa323032372d30312d303204c39192020897da01177475726e7320312d31302073756d6d6172793a20c2ab757365723a20e68891e58fabe591a8e5b29aefbc8ce6898be69cbae58fb7e698af3133383030313338303131efbc8ce59cb0e59d80e698afe69dade5b79ee5b882e8a5bfe6b996e58cbae69687e4b889e8b7af3838e58fb732e5b9a2353031e38082202f20757365723a20e8aea2e58d95e58fb732303236303330373030323139efbc8ce588abe694bee9a9bfe7ab99e38082202f20617373697374616e743a20e68891e4bbace4bc9ae59ca8e4b889e5a4a9e58685e7bb99e682a8e8a1a5e58f91e8bda6e781afe38082202f20757365723a20e68891e79a84e9aa8ce8af81e7a081e698af343832393133efbc8ce68891e683b3e98080e8b4a7e38082c2bb0a5aa973756d6d6172696573aa323032372d30312d303201c290c3900990c0c40000'),
	(3, 'default', 'bicycle-again', 'ines', 1, 2939001976020604108, 0, 1, 1, 1, 0, 12, 1, 1, '{}', '{}', 0, 0, 0, 0, 4772, 0, 0, '', '2027-01-02 15:07:40.017964+00', DEFAULT, DEFAULT, 0, '2027-01-02 15:07:40.017964+00', '2027-01-02 15:07:40.017964+00', 0, 0, 0, '', 0, NULL, NULL, '2027-01-02 15:07:40.017964+00', '2027-01-02 15:07:40.113948+00', '{"shares":{"documents":35.0,"recall":25.0,"facts":20.0,"summaries":8.0,"window":12.0}}', '[]', '\x94919bc40c3426389d6e994cdfed48103901000190809797d9496561726c6965722073657373696f6e2c20617373697374616e742070726f6d6973653a20c2ab492077696c6c20726566756e642024333520666f72207468652064656c61792ec2bb0a12a56661637473aa323032372d30312d303206c29192010d97d93e6561726c6965722073657373696f6e2c207573657220636f6e73747261696e743a20c2ab4920616d20616c6c657267696320746f206c617465782ec2bb0a0fa56661637473aa323032372d30312d303202c29192010697d9506561726c6965722073657373696f6e2c20617373697374616e742070726f6d6973653a20c2ab492077696c6c2073656e6420796f752061206e657720736164646c65206279204672696461792ec2bb0a13a56661637473aa323032372d30312d303206c29192010c97d92c6561726c6965722073657373696f6e2c2075736572206e616d653a20c2ab496e6573204f6b61666f72c2bb0a0ea56661637473aa323032372d30312d303201c29192010397d9326561726c6965722073657373696f6e2c207573657220656d61696c3a20c2ab696e6573406578616d706c652e6f7267c2bb0a0ca56661637473aa323032372d30312d303201c29192010297d92e6561726c6965722073657373696f6e2c20757365722070686f6e653a20c2ab3431352d3535352d30313731c2bb0a0fa56661637473aa323032372d30312d303201c29192010197d9436561726c6965722073657373696f6e2c207573657220707265666572656e63653a20c2ab4920707265666572206d6f726e696e672064656c697665726965732ec2bb0a0ea56661637473aa323032372d30312d303207c29192010fc290019792010c92010292010f92010192010d920106920103c0c40000');
INSERT INTO keepline.summaries VALUES
	(1, 1, 27, 1, 10, '2027-01-02', 'user: I am allergic to latex. / assistant: I will send you a new saddle by Friday. / assistant: I will refund $35 for the delay. / user: Please charge my card 4111 1111 1111 1111 for the rest.', 'rules'),
	(1, 28, 41, 11, 17, '2027-01-02', 'user: The weather on day 7 was mild, with a light breeze over the hills and the bay. / assistant: That sounds pleasant, and day 12 seems a good one for a walk along the shore. / assistant: That sounds pleasant, and day 13 seems a good one for a walk along the shore.', 'rules'),
	(2, 1, 22, 1, 10, '2027-01-02', 'user: 我叫周岚，手机号是13800138011，地址是杭州市西湖区文三路88号2幢501。 / user: 订单号2026030700219，别放驿站。 / assistant: 我们会在三天内给您补发车灯。 / user: 我的验证码是482913，我想退货。', 'rules'),
	(2, 23, 28, 11, 13, '2027-01-02', 'user: The weather on day 9 was mild, with a light breeze over the hills and the bay. / assistant: That sounds pleasant, and day 10 seems a good one for a walk along the shore. / assistant: That sounds pleasant, and day 11 seems a good one for a walk along the shore.', 'rules');
INSERT INTO keepline.users VALUES
	('default', 'ines', 1798902459922672),
	('default', 'zhou', 1798902460014022);
SELECT pg_catalog.setval('keepline.sessions_pk_seq', 3, true);
SELECT pg_catalog.setval('keepline.verdicts_id_seq', 1, false);
ALTER TABLE ONLY keepline.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY keepline.api_keys
    ADD CONSTRAINT api_keys_pkey PRIMARY KEY (id);
ALTER TABLE ONLY keepline.builds
    ADD CONSTRAINT builds_pkey PRIMARY KEY (session_pk, last_seq);
ALTER TABLE ONLY keepline.facts
    ADD CONSTRAINT facts_pkey PRIMARY KEY (session_pk, id);
ALTER TABLE ONLY keepline.messages
    ADD CONSTRAINT messages_pkey PRIMARY KEY (session_pk, seq);
ALTER TABLE ONLY keepline.postings
    ADD CONSTRAINT postings_pkey PRIMARY KEY (session_pk, bucket, chunk);
ALTER TABLE ONLY keepline.requests
    ADD CONSTRAINT requests_pkey PRIMARY KEY (session_pk, request_id);
ALTER TABLE ONLY keepline.rewinds
    ADD CONSTRAINT rewinds_pkey PRIMARY KEY (session_pk, number);
ALTER TABLE ONLY keepline.sessions
    ADD CONSTRAINT sessions_name UNIQUE (tenant, id);
ALTER TABLE ONLY keepline.sessions
    ADD CONSTRAINT sessions_pkey PRIMARY KEY (pk);
ALTER TABLE ONLY keepline.summaries
    ADD CONSTRAINT summaries_pkey PRIMARY KEY (session_pk, first_seq);
ALTER TABLE ONLY keepline.users
    ADD CONSTRAINT users_pkey PRIMARY KEY (tenant, user_id);
ALTER TABLE ONLY keepline.verdicts
    ADD CONSTRAINT verdicts_pkey PRIMARY KEY (session_pk, id);
CREATE INDEX facts_by_origin ON keepline.facts USING btree (session_pk, origin_seq);
CREATE INDEX facts_by_rank ON keepline.facts USING btree (session_pk, rank, origin_seq) WHERE (status = 'active'::text);
CREATE INDEX facts_by_slot ON keepline.facts USING btree (session_pk, slot) WHERE (status = 'active'::text);
CREATE INDEX facts_by_successor ON keepline.facts USING btree (successor_session_pk, successor_id) WHERE (successor_id IS NOT NULL);
CREATE UNIQUE INDEX messages_by_id ON keepline.messages USING btree (session_pk, message_id) WHERE (message_id IS NOT NULL);
CREATE INDEX sessions_expiring ON keepline.sessions USING btree (expires_after) WHERE (expires_after IS NOT NULL);
CREATE INDEX sessions_of_tenant ON keepline.sessions USING btree (tenant, pk);
CREATE INDEX sessions_of_user ON keepline.sessions USING btree (tenant, user_id, pk) WHERE (user_id <> ''::text);
CREATE INDEX sessions_pending ON keepline.sessions USING btree (retry_at) WHERE pending;
CREATE INDEX sessions_unembedded ON keepline.sessions USING btree (embed_after) WHERE unembedded;
ALTER TABLE ONLY keepline.builds
    ADD CONSTRAINT builds_session_pk_fkey FOREIGN KEY (session_pk) REFERENCES keepline.sessions(pk) ON DELETE CASCADE;
ALTER TABLE ONLY keepline.facts
    ADD CONSTRAINT facts_session_pk_fkey FOREIGN KEY (session_pk) REFERENCES keepline.sessions(pk) ON DELETE CASCADE;
ALTER TABLE ONLY keepline.messages
    ADD CONSTRAINT messages_session_pk_fkey FOREIGN KEY (session_pk) REFERENCES keepline.sessions(pk) ON DELETE CASCADE;
ALTER TABLE ONLY keepline.postings
    ADD CONSTRAINT postings_session_pk_fkey FOREIGN KEY (session_pk) REFERENCES keepline.sessions(pk) ON DELETE CASCADE;
ALTER TABLE ONLY keepline.requests
    ADD CONSTRAINT requests_session_pk_fkey FOREIGN KEY (session_pk) REFERENCES keepline.sessions(pk) ON DELETE CASCADE;
ALTER TABLE ONLY keepline.rewinds
    ADD CONSTRAINT rewinds_session_pk_fkey FOREIGN KEY (session_pk) REFERENCES keepline.sessions(pk) ON DELETE CASCADE;
ALTER TABLE ONLY keepline.summaries
    ADD CONSTRAINT summaries_session_pk_fkey FOREIGN KEY (session_pk) REFERENCES keepline.sessions(pk) ON DELETE CASCADE;
ALTER TABLE ONLY keepline.verdicts
    ADD CONSTRAINT verdicts_session_pk_fkey FOREIGN KEY (session_pk) REFERENCES keepline.sessions(pk) ON DELETE CASCADE;
