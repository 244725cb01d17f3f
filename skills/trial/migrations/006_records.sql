-- Contacts, protocol deviations and data queries. A step in a query's life is a row of its own.
CREATE SEQUENCE trial_record_id;
CREATE TABLE trial_record (
    id bigint PRIMARY KEY,
    study text NOT NULL,
    subject text NOT NULL,
    kind text NOT NULL CHECK (kind IN ('contact', 'deviation', 'query', 'answered', 'closed', 'reopened')),
    query bigint,  -- the query that this step belongs to
    day date,
    text text NOT NULL,
    handled_by text,  -- a query's owner
    staff_id text NOT NULL,
    at timestamptz NOT NULL,
    undone_at timestamptz
);
CREATE INDEX trial_record_subject ON trial_record (study, subject);
CREATE INDEX trial_record_step ON trial_record (query) WHERE query IS NOT NULL;

-- Digests of the rows that a watch has told its person of.
CREATE TABLE trial_watched (
    staff_id text REFERENCES staff ON DELETE CASCADE,
    watch text,
    digests text[] NOT NULL,
    PRIMARY KEY (staff_id, watch)
);
