CREATE TABLE principals (
    principal BLOB PRIMARY KEY,
    head BLOB NOT NULL,
    position INTEGER NOT NULL,
    leaf INTEGER NOT NULL,  -- the head's
    home TEXT NOT NULL,     -- another domain, if it has moved
    suspended INTEGER NOT NULL DEFAULT 0
) STRICT, WITHOUT ROWID;

-- The standing branch of each history. `overridden` keeps what a recovery replaced.
CREATE TABLE entries (
    principal BLOB NOT NULL,
    position INTEGER NOT NULL,
    name BLOB NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (principal, position)
) STRICT;
CREATE TABLE overridden (name BLOB PRIMARY KEY, principal BLOB NOT NULL, data BLOB NOT NULL) STRICT;

-- A released name keeps its row, so that an attestation from before `changed` cannot reinstate it.
CREATE TABLE names (
    name TEXT PRIMARY KEY,
    principal BLOB UNIQUE,
    leaf INTEGER NOT NULL,
    changed INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE invites (
    secret_hash BLOB PRIMARY KEY,
    name TEXT NOT NULL,
    expires INTEGER NOT NULL,
    used_by BLOB
) STRICT, WITHOUT ROWID;
CREATE INDEX unused_invites ON invites (name) WHERE used_by IS NULL;

-- The transparency log: its leaves, and each node of its tree whose width is a power of two.
CREATE TABLE log (id INTEGER PRIMARY KEY, domain TEXT NOT NULL, generation INTEGER NOT NULL) STRICT;
CREATE TABLE leaves (position INTEGER PRIMARY KEY, data BLOB NOT NULL) STRICT;
CREATE TABLE nodes (low INTEGER NOT NULL, high INTEGER NOT NULL, hash BLOB NOT NULL, PRIMARY KEY (low, high))
STRICT, WITHOUT ROWID;
