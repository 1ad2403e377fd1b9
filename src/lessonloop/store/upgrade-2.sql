-- What a failure or a flow cost, which outlives its text.
ALTER TABLE items ADD calls INTEGER DEFAULT 0;
ALTER TABLE items ADD tokens INTEGER DEFAULT 0;

-- When a proposal's mistake was first made in each session, and what it cost there.
ALTER TABLE evidence ADD time TEXT DEFAULT '';
UPDATE evidence SET time = coalesce((SELECT started FROM sessions WHERE id = session), '');
ALTER TABLE evidence ADD calls INTEGER DEFAULT 0;
ALTER TABLE evidence ADD tokens INTEGER DEFAULT 0;
ALTER TABLE evidence ADD turns INTEGER DEFAULT 0;

-- `widens` is the proposal that one replaces once it has a place.
ALTER TABLE ideas ADD widens INTEGER;
ALTER TABLE ideas ADD looked_back INTEGER DEFAULT 0;

CREATE INDEX successes_by_session ON successes (session)
