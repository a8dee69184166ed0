CREATE TABLE heirs (heir BLOB PRIMARY KEY, member BLOB NOT NULL, seq INTEGER NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE departures (
    alias BLOB NOT NULL UNIQUE,
    principal BLOB PRIMARY KEY,
    verdict TEXT NOT NULL,
    recovery BLOB NOT NULL,
    seen INTEGER NOT NULL,
    home TEXT,
    branch BLOB,
    succession BLOB
) STRICT;

ALTER TABLE held ADD COLUMN succession BLOB;
