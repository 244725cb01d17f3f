ALTER TABLE trial_clock
    ADD reports text[] NOT NULL DEFAULT '{}',  -- those that someone has marked as sent
    ADD verdict text CHECK (verdict IN ('reported', 'not_serious', 'exempt', 'same')),  -- null if closed in free words
    ADD same_as bigint REFERENCES trial_clock ON DELETE SET NULL,
    ADD reopened integer NOT NULL DEFAULT 0;
CREATE INDEX trial_clock_same ON trial_clock (same_as) WHERE same_as IS NOT NULL;

-- All that was said of an event and done about it. Rows are only ever added.
CREATE TABLE trial_sae_entry (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    clock bigint NOT NULL REFERENCES trial_clock ON DELETE CASCADE,
    study text NOT NULL,  -- marks the row as the study's, so it stays when its author's data are erased
    kind text NOT NULL CHECK (kind IN ('said', 'data', 'step')),
    text text NOT NULL,
    staff_id text,  -- null for a sync
    name text NOT NULL,
    at timestamptz NOT NULL,
    turn_id bigint
);
CREATE INDEX trial_sae_entry_clock ON trial_sae_entry (clock);

INSERT INTO trial_sae_entry (clock, study, kind, text, staff_id, name, at)
SELECT id, study, 'data', what, opened_by, '', opened_at FROM trial_clock ORDER BY id;
INSERT INTO trial_sae_entry (clock, study, kind, text, staff_id, name, at)
SELECT clock.id, study, 'step', '关闭：' || coalesce(outcome, ''), closed_by,
       coalesce(staff.name, closed_by, ''), closed_at
FROM trial_clock clock LEFT JOIN staff ON staff.id = closed_by WHERE closed_at IS NOT NULL ORDER BY clock.id;

-- What one read of the source had and the next did not.
CREATE TABLE trial_loss (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    study text NOT NULL,
    subject text NOT NULL,
    site text NOT NULL,
    kind text NOT NULL CHECK (kind IN ('participant', 'site', 'visit', 'exit', 'event', 'seriousness')),
    label text NOT NULL,
    remnant text NOT NULL,  -- a records.Participant that holds only what was lost
    lost_at timestamptz NOT NULL,
    confirmed_by text,
    confirmed_at timestamptz
);
CREATE INDEX trial_loss_subject ON trial_loss (study, subject);
