-- A row for each version. Of a title's versions that are not removed, the last added is in force.
CREATE TABLE document (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    study text NOT NULL,  -- '' for the hospital's own
    title text NOT NULL,
    version text NOT NULL,
    file_name text NOT NULL,
    digest text NOT NULL,
    chinese boolean NOT NULL,
    unread_pages jsonb NOT NULL,
    added_by text NOT NULL,
    added_at timestamptz NOT NULL,
    removed_by text,
    removed_at timestamptz,
    criteria_confirmed_by text
);
CREATE UNIQUE INDEX ON document (lower(study), lower(title), lower(version)) WHERE removed_at IS NULL;

-- It names no person, so that exporting someone's data does not export a sponsor's protocol with it.
CREATE TABLE document_text (
    document_id integer PRIMARY KEY REFERENCES document ON DELETE CASCADE,
    blocks jsonb NOT NULL,
    criteria jsonb
);
