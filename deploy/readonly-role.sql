-- A role that reads the admin views, for every tenant, and nothing else. The views hold conversation text.
--
--   keepline psql -f deploy/readonly-role.sql
--   keepline psql -c 'CREATE ROLE alice LOGIN IN ROLE keepline_reader' -c '\password alice'
--
-- It needs a migrated database and the right to create roles. Run it again after an upgrade that adds a view.
DO $$
BEGIN
    IF to_regrole('keepline_reader') IS NULL THEN
        CREATE ROLE keepline_reader NOLOGIN;
    END IF;
    EXECUTE format('GRANT CONNECT ON DATABASE %I TO keepline_reader', current_database());
    GRANT USAGE ON SCHEMA keepline TO keepline_reader;
    -- A view reads its tables with its owner's rights, so the role needs none on them.
    GRANT SELECT ON
        keepline.doubled_facts,
        keepline.extractor_usage,
        keepline.facts_that_follow,
        keepline.flagged_replies,
        keepline.open_promises,
        keepline.session_facts,
        keepline.session_identifiers,
        keepline.session_messages,
        keepline.session_overview,
        keepline.session_summaries,
        keepline.session_templates,
        keepline.template_versions,
        keepline.token_usage,
        keepline.user_memory
    TO keepline_reader;
END
$$;
