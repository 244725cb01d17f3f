ALTER TABLE trial_note
    DROP CONSTRAINT trial_note_kind_check,
    ADD CONSTRAINT trial_note_kind_check CHECK (kind IN (
        'booked', 'unbooked', 'held', 'delayed', 'on_hold', 'skipped', 'no_answer', 'reached', 'paused', 'resumed')),
    ADD undone_at timestamptz;  -- when its author took it back
