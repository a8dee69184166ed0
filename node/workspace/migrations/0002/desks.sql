CREATE TABLE shared_addresses (desk BLOB PRIMARY KEY) STRICT, WITHOUT ROWID;

-- Who acts for which desk. The agent is empty for the member themselves.
CREATE TABLE appointments (
    member BLOB NOT NULL,
    agent TEXT NOT NULL,
    desk BLOB NOT NULL,
    role TEXT NOT NULL,
    until INTEGER,
    seq INTEGER NOT NULL,
    PRIMARY KEY (member, agent, desk)
) STRICT, WITHOUT ROWID;

-- Who made the change `seq` in a desk's name: the member here, and the name that an outsider's unit gives.
CREATE TABLE stand_ins (seq INTEGER PRIMARY KEY, member BLOB, name TEXT) STRICT;
