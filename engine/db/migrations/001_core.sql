-- Servers and workers. Whatever a silent one owns is free to take.
CREATE TABLE process (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    role text NOT NULL,
    seen_at timestamptz NOT NULL DEFAULT now()
);

-- Nobody could report while PostgreSQL was down, so its start counts as a sign of life.
CREATE VIEW live_process AS
SELECT id, role FROM process WHERE greatest(seen_at, pg_postmaster_start_time()) > now() - interval '8 seconds';

CREATE TABLE staff (
    id text PRIMARY KEY,
    name text NOT NULL,
    grants jsonb NOT NULL,  -- [{"role", "study", "sites"}]; no sites means all of them
    asked_to_rate_at timestamptz
);
CREATE UNIQUE INDEX staff_any_case ON staff (lower(id));  -- WeCom ignores case in user ids

CREATE SEQUENCE turn_id;

-- One question with its answer and trace. The primary key is what stops a second answer to the same message.
CREATE TABLE turn (
    id bigint PRIMARY KEY,
    staff_id text,
    chat text NOT NULL,
    at timestamptz NOT NULL,
    text text NOT NULL,
    reply text NOT NULL,
    masked_text text,  -- both null when the turn is kept out of prompts
    masked_reply text,
    scopes jsonb NOT NULL,  -- [[study, site]] that it read
    trace jsonb NOT NULL
);
CREATE INDEX turn_history ON turn (staff_id, chat, id);

CREATE TABLE conversation (
    staff_id text REFERENCES staff ON DELETE CASCADE,
    chat text,
    first_turn bigint NOT NULL,
    last_turn bigint NOT NULL,
    profiled_turn bigint NOT NULL DEFAULT 0,
    last_at timestamptz NOT NULL,
    scopes jsonb NOT NULL,
    state jsonb NOT NULL,
    placeholders jsonb NOT NULL,
    PRIMARY KEY (staff_id, chat)
) WITH (fillfactor = 50);

CREATE TABLE token_use (
    staff_id text,
    day date,
    tokens bigint NOT NULL,
    PRIMARY KEY (staff_id, day)
) WITH (fillfactor = 50);

CREATE TABLE memory (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    staff_id text NOT NULL REFERENCES staff ON DELETE CASCADE,
    field text NOT NULL,
    value text NOT NULL,
    origin text NOT NULL CHECK (origin IN ('said', 'rating', 'inferred')),
    rated_turn bigint,  -- withdrawing that rating deletes this row
    at timestamptz NOT NULL
);
CREATE INDEX memory_owner ON memory (staff_id);

CREATE TABLE rating (
    turn_id bigint REFERENCES turn ON DELETE CASCADE,
    staff_id text REFERENCES staff ON DELETE CASCADE,
    helpful boolean NOT NULL,
    reason text,
    comment text NOT NULL,
    at timestamptz NOT NULL,
    reviewed_by text,
    PRIMARY KEY (staff_id, turn_id)
);
CREATE INDEX rating_turn ON rating (turn_id);

CREATE TABLE study_note (
    study text PRIMARY KEY,
    text text NOT NULL
);

CREATE TABLE outbox (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    key text UNIQUE,
    lane text NOT NULL,  -- messages of one lane leave in order
    kind text NOT NULL,
    staff_id text,
    channel text,  -- null until delivery has chosen one
    address text,
    in_group boolean NOT NULL,
    handle jsonb NOT NULL,  -- what the platform needs to tie a reply to its question
    turn_id bigint,
    text text NOT NULL,
    choices jsonb NOT NULL,
    file_name text,
    file bytea,
    scopes jsonb NOT NULL,
    urgent boolean NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    due_at timestamptz NOT NULL DEFAULT now(),
    owner bigint,
    attempts integer NOT NULL DEFAULT 0,
    parts_sent integer NOT NULL DEFAULT 0,
    failing_since timestamptz,
    refused_by text[] NOT NULL DEFAULT '{}',
    state text NOT NULL DEFAULT 'pending' CHECK (state IN ('pending', 'sent', 'failed', 'cancelled')),
    error text,
    done_at timestamptz
) WITH (fillfactor = 80, autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000);
CREATE INDEX outbox_pending ON outbox (lane, id) WHERE state = 'pending';
CREATE INDEX outbox_failed ON outbox (id) WHERE state = 'failed';
CREATE INDEX outbox_created ON outbox (created_at);

CREATE TABLE job (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    kind text NOT NULL,
    key text NOT NULL,
    staff_id text REFERENCES staff ON DELETE CASCADE,
    payload jsonb NOT NULL,
    due_at timestamptz NOT NULL,
    immediate boolean NOT NULL,
    owner bigint,
    attempts integer NOT NULL DEFAULT 0,
    error text,
    done_at timestamptz,
    UNIQUE (kind, key)
);
CREATE INDEX job_pending ON job (due_at) WHERE done_at IS NULL;

CREATE TABLE definition (
    name text PRIMARY KEY,
    body jsonb NOT NULL,
    shipped boolean NOT NULL,  -- still as released, so an upgrade may replace it
    active boolean NOT NULL DEFAULT true,
    since timestamptz  -- no time before this one is caught up
);

CREATE TABLE audit (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at timestamptz NOT NULL DEFAULT now(),
    actor text NOT NULL,
    action text NOT NULL,
    study text,
    subjects text[] NOT NULL,
    detail text NOT NULL
);

CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS
$$ BEGIN RAISE EXCEPTION 'the audit log is append-only'; END $$;
CREATE TRIGGER audit_is_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit
FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();
