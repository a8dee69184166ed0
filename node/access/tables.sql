-- Whether this home speaks for a member, and how far it has checked what the directory says of them.
CREATE TABLE member_states (
    member BLOB PRIMARY KEY,
    state TEXT NOT NULL DEFAULT 'active',
    recoveries INTEGER NOT NULL DEFAULT 0,  -- these two order its statements
    position INTEGER NOT NULL DEFAULT 0,
    package BLOB,      -- the one that it came from
    attestation BLOB,  -- the latest of its own head, to reinstate it with
    binding BLOB,      -- the first of its name in this generation of the log, to prove an impostor with
    due REAL NOT NULL DEFAULT 0,
    origin TEXT,       -- the log that has been scanned
    scanned INTEGER NOT NULL DEFAULT 0,
    frontier BLOB NOT NULL DEFAULT x'',
    unproven INTEGER   -- since when the scan has failed
) STRICT;
