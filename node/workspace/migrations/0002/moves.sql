-- Where a record was before the event `until` moved it, and who its readers were then, in hex.
CREATE TABLE former_scopes (
    num INTEGER NOT NULL,
    until INTEGER NOT NULL,
    scope INTEGER,
    readers TEXT NOT NULL,
    PRIMARY KEY (num, until)
) STRICT, WITHOUT ROWID;

-- Where a folder was before the event `seq` moved it.
CREATE TABLE folder_moves (seq INTEGER PRIMARY KEY, num INTEGER NOT NULL, parent INTEGER NOT NULL) STRICT;
