CREATE TABLE keepline.templates (
    tenant TEXT NOT NULL,
    name TEXT NOT NULL,
    version INTEGER NOT NULL,
    settings TEXT NOT NULL,
    created_at TIMESTAMP WITH TIME ZONE DEFAULT now() NOT NULL,
    PRIMARY KEY (tenant, name, version)
);
ALTER TABLE keepline.sessions ADD template TEXT DEFAULT '' NOT NULL;

CREATE VIEW keepline.template_versions AS
SELECT tenant, name AS template, version, version = max(version) OVER (PARTITION BY tenant, name) AS latest,
       settings, created_at
FROM keepline.templates;

CREATE VIEW keepline.session_templates AS
SELECT s.tenant, s.id AS session_id, s.template, s.settings AS own_settings,
       (SELECT (b.report ->> 'template_version')::int FROM keepline.builds b
        WHERE b.session_pk = s.pk AND b.report ->> 'template' = s.template
        ORDER BY b.built_at DESC LIMIT 1) AS built_with_version
FROM keepline.sessions s
WHERE s.template <> '';
