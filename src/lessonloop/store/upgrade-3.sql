-- The review comments that showed a proposal's mistake in a session, with spaces between.
ALTER TABLE evidence ADD COLUMN comments TEXT DEFAULT '';

-- `successes` holds only commands and files' names, without secrets. Those stored whole wait in
-- `old_successes` until the next `extract` has redacted them.
CREATE TABLE old_successes AS SELECT * FROM successes ORDER BY rowid;
CREATE INDEX old_successes_by_session ON old_successes (session);
DELETE FROM successes;

-- The people and customers that the extractor saw in each session.
CREATE TABLE names (session TEXT, name TEXT, kind TEXT, stored TEXT, UNIQUE (session, name));

-- The sessions that are not Claude Code's. Until the person allows it, they are in the view `withheld`.
CREATE TABLE other_sessions (id TEXT PRIMARY KEY, agent TEXT)
