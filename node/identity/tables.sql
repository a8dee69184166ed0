-- The domains that have been a member's home, on any branch of its history.
CREATE TABLE former_homes (
    member BLOB NOT NULL,
    domain TEXT NOT NULL,
    since INTEGER NOT NULL,
    untold INTEGER NOT NULL,  -- it has not taken the last recovery
    due REAL NOT NULL,
    PRIMARY KEY (member, domain)
) STRICT;

-- Installations in other folders.
CREATE TABLE installations (key BLOB PRIMARY KEY, member BLOB NOT NULL, folder TEXT NOT NULL) STRICT;

-- The latest turn that this home has claimed in a member's name.
CREATE TABLE turns (
    member BLOB PRIMARY KEY,
    relay TEXT NOT NULL,
    id BLOB NOT NULL,
    beacon BLOB,             -- until the relay is known to have taken it
    remade INTEGER NOT NULL, -- an earlier beacon for this number went unanswered until no relay would take it
    taken BLOB,              -- the last beacon that the relay is known to have taken
    received INTEGER,        -- the time in the receipt for that
    spoke INTEGER            -- when it was made
) STRICT;
