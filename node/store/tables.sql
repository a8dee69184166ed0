-- The truth: two hash-chained logs, and the content that their events name by digest.
CREATE TABLE events (seq INTEGER PRIMARY KEY, data BLOB NOT NULL, hash BLOB NOT NULL) STRICT;

CREATE TABLE policy_events (seq INTEGER PRIMARY KEY, data BLOB NOT NULL, hash BLOB NOT NULL) STRICT;

CREATE TABLE contents (digest BLOB PRIMARY KEY, data BLOB NOT NULL) STRICT;

-- The bytes of attachments. An upload has no id until it is attached.
CREATE TABLE files (
    num INTEGER PRIMARY KEY,
    id BLOB UNIQUE,
    upload BLOB UNIQUE,
    member BLOB,
    agent TEXT,
    time INTEGER,
    approval BLOB
) STRICT;

CREATE TABLE chunks (
    file INTEGER NOT NULL,
    part INTEGER NOT NULL,
    size INTEGER NOT NULL,
    digest BLOB NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (file, part)
) STRICT;
