-- Envelopes that the relay has handed over, until the node has dealt with them. The node alone deletes.
CREATE TABLE spool (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    name BLOB NOT NULL UNIQUE,
    recipient BLOB NOT NULL,
    sender BLOB NOT NULL,  -- as the header claims
    home TEXT NOT NULL,    -- as the relay says
    key BLOB NOT NULL,     -- the recipient's, that it is sealed for
    bytes INTEGER NOT NULL,
    due REAL NOT NULL DEFAULT 0,
    failures INTEGER NOT NULL DEFAULT 0,
    code TEXT,
    message TEXT
) STRICT;
CREATE INDEX by_due ON spool (due, recipient, sender, home);
CREATE INDEX by_sender ON spool (recipient, sender, home);
CREATE INDEX by_home ON spool (home, bytes);
CREATE TABLE ciphertexts (seq INTEGER PRIMARY KEY, data BLOB NOT NULL) STRICT;

-- What was thrown away unopened, and why.
CREATE TABLE dropped (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    time INTEGER NOT NULL,
    name BLOB NOT NULL,
    recipient BLOB NOT NULL,
    home TEXT NOT NULL,
    code TEXT NOT NULL,
    message TEXT NOT NULL
) STRICT;

-- When each mailbox was last seen empty. Whatever was submitted before then has been through the spool.
CREATE TABLE emptied (
    recipient BLOB NOT NULL,
    relay TEXT NOT NULL,
    time INTEGER NOT NULL,
    PRIMARY KEY (recipient, relay)
) STRICT, WITHOUT ROWID;
