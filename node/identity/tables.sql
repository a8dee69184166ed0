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
