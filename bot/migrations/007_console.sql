-- A report that waits for review outlasts the person who made it.
ALTER TABLE rating DROP CONSTRAINT rating_staff_id_fkey, ADD review_note text NOT NULL DEFAULT '';

-- The body before the last change.
ALTER TABLE definition ADD previous jsonb;

-- Whom the last import changed, so that it can be undone. Each side is {"id", "name", "grants"}.
CREATE TABLE staff_import (
    staff_id text PRIMARY KEY REFERENCES staff ON DELETE CASCADE,
    before jsonb,  -- null for someone new
    after jsonb NOT NULL
);
