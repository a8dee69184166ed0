-- The final answer on each unit received, so that a duplicate gets the same one.
CREATE TABLE admissions (
    member BLOB NOT NULL,
    unit BLOB NOT NULL,
    sender BLOB NOT NULL,
    admission TEXT NOT NULL,
    time INTEGER NOT NULL,
    PRIMARY KEY (member, unit)
) STRICT, WITHOUT ROWID;
CREATE INDEX refusals ON admissions (time) WHERE admission = 'refused';

-- Verified mail that waits for a person. It is in no record and no index.
CREATE TABLE held (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id BLOB NOT NULL,  -- of the record that it is, or is about
    member BLOB NOT NULL,
    unit BLOB NOT NULL,
    kind TEXT NOT NULL,
    parent BLOB,       -- the message that it came with
    sender BLOB NOT NULL,
    address TEXT,
    home TEXT NOT NULL,
    bytes INTEGER NOT NULL,
    time INTEGER NOT NULL,
    subject TEXT NOT NULL,
    signed BLOB NOT NULL,
    attestation BLOB NOT NULL,
    descriptor BLOB NOT NULL,
    history BLOB NOT NULL,  -- its name in `held_histories`
    suspect BLOB,           -- the entry that says so
    succession BLOB,        -- if an heir signed it
    UNIQUE (member, unit)
) STRICT;
CREATE INDEX held_by_id ON held (id, member);
CREATE INDEX held_by_parent ON held (parent) WHERE parent IS NOT NULL;
CREATE INDEX held_by_sender ON held (member, sender, home, address, bytes);
CREATE INDEX held_by_history ON held (history);

CREATE TABLE held_histories (name BLOB PRIMARY KEY, data BLOB NOT NULL) STRICT;

-- Checkpoints that came in envelopes and differ from ours, until their directory has accounted for them.
CREATE TABLE heard_checkpoints (
    sender BLOB NOT NULL,
    domain TEXT NOT NULL,
    data BLOB NOT NULL,
    time INTEGER NOT NULL,
    due REAL NOT NULL DEFAULT 0,
    PRIMARY KEY (sender, domain)
) STRICT;
CREATE INDEX heard_due ON heard_checkpoints (due);

-- How many things `held list` has for each member.
CREATE TABLE held_counts (member BLOB PRIMARY KEY, count INTEGER NOT NULL) STRICT, WITHOUT ROWID;
CREATE INDEX held_in_order ON held (member);
