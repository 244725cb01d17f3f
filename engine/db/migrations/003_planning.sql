-- One row: how far scheduled work has been planned.
CREATE TABLE planning (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    planned_at timestamptz NOT NULL,  -- by the clock of whichever process planned last
    worker_at timestamptz  -- by the database's clock: when a tick last came through Redis
);

-- A day on which a cron definition did not run for someone, until its next run has told them so.
CREATE TABLE missed_day (
    staff_id text REFERENCES staff ON DELETE CASCADE,
    definition text,
    day date,
    PRIMARY KEY (staff_id, definition, day)
);

-- A file's id on the self-built app, so that a second attempt is the same request.
ALTER TABLE outbox ADD COLUMN media_id text;
