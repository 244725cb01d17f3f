-- The bot's own questions that wait for an answer.
CREATE TABLE question (
    staff_id text REFERENCES staff ON DELETE CASCADE,
    chat text,  -- '' for any private chat
    topic text,
    about text,
    choices jsonb NOT NULL,
    details jsonb NOT NULL,
    asked_at timestamptz NOT NULL,
    expires_at timestamptz NOT NULL,
    PRIMARY KEY (staff_id, chat, topic, about)
);

INSERT INTO question (staff_id, chat, topic, about, choices, details, asked_at, expires_at)
SELECT staff_id, chat, 'rating', '', '["太啰嗦", "不准确", "没听懂"]', jsonb_build_object('turn', state ->> 'asked_why'),
       last_at, last_at + interval '30 minutes'
FROM conversation WHERE state ? 'asked_why';

-- A conversation's state has one object for each skill.
UPDATE conversation SET state = (state - '{asked_why,basis,full_text,reminders}'::text[]) || jsonb_strip_nulls(
    jsonb_build_object(
        'reminders', jsonb_build_object('listed', state -> 'reminders'),
        'answer', jsonb_build_object(
            'basis', state -> 'basis',
            'full_text', jsonb_build_object('turn', state #> '{full_text,turn}', 'text', state #> '{full_text,prose}'))))
WHERE state ?| '{asked_why,basis,full_text,reminders}';
