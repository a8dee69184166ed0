-- Mail that left the hold without being admitted, and that a legal hold keeps. Only a disclosure reads it.
CREATE TABLE preserved (
    seq INTEGER PRIMARY KEY,  -- as it was in `held`
    member BLOB NOT NULL,
    sender BLOB NOT NULL,
    address TEXT,
    time INTEGER NOT NULL,
    signed BLOB NOT NULL,
    provenance BLOB NOT NULL
) STRICT;
-- Each is numbered by the policy event that made it, and `ended` by the one that released or removed it.
CREATE TABLE legal_holds (seq INTEGER PRIMARY KEY, ended INTEGER) STRICT;

CREATE TABLE retention_rules (seq INTEGER PRIMARY KEY, ended INTEGER) STRICT;

-- The records that retention erased while they stood. They are gone from here, and not retracted.
CREATE TABLE lapsed (num INTEGER PRIMARY KEY) STRICT;
