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
