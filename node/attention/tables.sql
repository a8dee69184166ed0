CREATE TABLE alarms (
    id INTEGER PRIMARY KEY,
    time INTEGER NOT NULL,
    code TEXT NOT NULL,
    subject TEXT NOT NULL,
    own INTEGER NOT NULL,  -- about a member or their domain, and not about someone else's directory
    member BLOB,
    message TEXT NOT NULL,
    proof BLOB,
    cleared INTEGER NOT NULL DEFAULT 0,
    UNIQUE (code, subject)
) STRICT;
CREATE INDEX standing_alarms ON alarms (own) WHERE NOT cleared;
