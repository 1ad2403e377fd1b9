CREATE TABLE settings (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
INSERT INTO settings VALUES ('secret', randomblob(32));

-- Sums by UTC day, such as tokens spent and damaged lines.
CREATE TABLE tallies (day TEXT, name TEXT, amount, PRIMARY KEY (day, name)) WITHOUT ROWID;

-- How far each transcript has been read.
CREATE TABLE files (identity PRIMARY KEY, path BLOB, size INTEGER, cursor BLOB);

-- Sessions, the lessons that each had, and their repeats, recalls and blocks.
CREATE TABLE sessions (id TEXT PRIMARY KEY, started TEXT, attended INTEGER, lesson_set INTEGER);
CREATE TABLE lesson_sets (id INTEGER PRIMARY KEY, lessons TEXT UNIQUE);
CREATE TABLE lesson_events (lesson TEXT, session TEXT, kind TEXT, day TEXT);
CREATE UNIQUE INDEX one_repeat_a_session ON lesson_events (lesson, session) WHERE kind = 'repeat';

-- Hashes of everything that has been counted, so that a copy of it is not.
CREATE TABLE seen (key INTEGER UNIQUE);

-- Calls that worked.
CREATE TABLE successes (session TEXT, time TEXT, call BLOB, stored TEXT);

-- The captured moments, notes and flows among them. `idea` is the proposal that one is evidence for.
-- `moment` is unredacted while the state is `new`, and is erased when the moment is settled.
CREATE TABLE items (
    id INTEGER PRIMARY KEY, kind TEXT, session TEXT, time TEXT, stored TEXT, topic INTEGER,
    state TEXT DEFAULT 'new', moment BLOB, label TEXT DEFAULT '', reason TEXT DEFAULT '',
    idea INTEGER, is_correction INTEGER DEFAULT 0
);
CREATE INDEX items_by_state ON items (state);
CREATE INDEX items_by_kind ON items (kind, is_correction);
CREATE INDEX items_by_topic ON items (topic);
CREATE INDEX items_by_session ON items (session);

-- This laptop's proposals. `name` is a proposal's id, which it has from the state `waiting` on.
CREATE TABLE ideas (
    id INTEGER PRIMARY KEY AUTOINCREMENT, state TEXT, name TEXT UNIQUE, summary TEXT, worth INTEGER,
    proposal BLOB, grounds TEXT, by_model INTEGER, reason TEXT DEFAULT '', changed TEXT,
    sessions_shared INTEGER DEFAULT 0
);
-- Hashes of the signatures and sentences by which a repeat of a proposal is recognised.
CREATE TABLE topics (topic INTEGER PRIMARY KEY, idea INTEGER REFERENCES ideas ON DELETE CASCADE);
CREATE INDEX topics_by_idea ON topics (idea);
-- The sessions in which each proposal's mistake was seen.
CREATE TABLE evidence (idea INTEGER REFERENCES ideas ON DELETE CASCADE, session TEXT, UNIQUE (idea, session));
CREATE VIEW weighed AS
    SELECT *, (SELECT count(*) FROM evidence WHERE idea = ideas.id) AS sessions FROM ideas;
