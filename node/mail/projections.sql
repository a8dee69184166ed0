CREATE TABLE suspects (num INTEGER PRIMARY KEY, seq INTEGER NOT NULL, entry BLOB NOT NULL) STRICT;

-- To whom a message was written, and with whom which version of any record was shared.
CREATE TABLE audience (
    num INTEGER NOT NULL,
    place INTEGER NOT NULL,
    address TEXT,
    principal BLOB,
    seq INTEGER NOT NULL,
    version BLOB,
    PRIMARY KEY (num, place)
) STRICT, WITHOUT ROWID;

CREATE TABLE inbox (
    member BLOB NOT NULL,
    seq INTEGER NOT NULL,
    num INTEGER NOT NULL,
    PRIMARY KEY (member, seq)
) STRICT, WITHOUT ROWID;

CREATE TABLE shelved (
    num INTEGER NOT NULL,
    member BLOB NOT NULL,
    added INTEGER NOT NULL,
    removed INTEGER,
    PRIMARY KEY (num, member, added)
) STRICT, WITHOUT ROWID;

-- The ids under which records travelled when someone other than their creator sent them.
CREATE TABLE aliases (alias BLOB PRIMARY KEY, id BLOB NOT NULL) STRICT, WITHOUT ROWID;

-- Our messages that expect something or were sent separately. Those with one `lead` are counted together.
CREATE TABLE requests (num INTEGER PRIMARY KEY, lead INTEGER NOT NULL, need INTEGER NOT NULL, judges TEXT NOT NULL) STRICT;
CREATE INDEX requests_by_lead ON requests (lead);

-- Each unit about a record that was received, but for a message itself; and then what those units state.
CREATE TABLE signed (
    num INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    member BLOB NOT NULL,
    unit BLOB NOT NULL,
    PRIMARY KEY (num, seq)
) STRICT, WITHOUT ROWID;

CREATE TABLE corrections (
    num INTEGER NOT NULL,
    rank BLOB NOT NULL,
    seq INTEGER NOT NULL,
    state INTEGER NOT NULL,  -- 0 current, 1 superseded, 2 retracted
    version BLOB NOT NULL,
    basis BLOB NOT NULL,
    successors TEXT NOT NULL,  -- their ids in hex, run together
    has_content INTEGER NOT NULL,
    PRIMARY KEY (num, rank, seq)
) STRICT, WITHOUT ROWID;

CREATE TABLE evidence (
    num INTEGER NOT NULL,
    party BLOB NOT NULL,
    rank BLOB NOT NULL,
    seq INTEGER NOT NULL,
    state TEXT NOT NULL,
    record BLOB,
    doubted INTEGER,
    PRIMARY KEY (num, party, rank, seq)
) STRICT, WITHOUT ROWID;
CREATE INDEX evidence_by_party ON evidence (party, record);

CREATE TABLE closures (
    num INTEGER NOT NULL,
    member BLOB NOT NULL,
    rank BLOB NOT NULL,
    seq INTEGER NOT NULL,
    doubted INTEGER,
    PRIMARY KEY (num, member, rank, seq)
) STRICT, WITHOUT ROWID;

CREATE TABLE rule_files (member BLOB NOT NULL, seq INTEGER NOT NULL, PRIMARY KEY (member, seq)) STRICT, WITHOUT ROWID;

-- The removed members for whom a successor was named, and whose addresses therefore take new mail.
CREATE TABLE successions (leaver BLOB PRIMARY KEY, successor BLOB) STRICT, WITHOUT ROWID;

-- The stretches of an inbox in which nothing is left to show. See `put_away.py`.
CREATE TABLE put_away (member BLOB NOT NULL, low INTEGER NOT NULL, high INTEGER NOT NULL, PRIMARY KEY (member, high))
STRICT, WITHOUT ROWID;
