-- A foreign record that several members have received has a line for each: what that member was sent of it.
CREATE TABLE lines (
    num INTEGER NOT NULL,
    member BLOB NOT NULL,
    line INTEGER NOT NULL UNIQUE,  -- its `num` in `revisions`: minus the event that first brought it to that member
    PRIMARY KEY (num, member)
) STRICT, WITHOUT ROWID;

-- An empty viewer is whoever may view the record's folder.
CREATE TABLE line_viewers (line INTEGER NOT NULL, viewer BLOB NOT NULL, PRIMARY KEY (line, viewer)) STRICT, WITHOUT ROWID;

-- Which of a record's `claimed_links` and `reliances` came in that line.
CREATE TABLE line_links (
    line INTEGER NOT NULL,
    relation TEXT NOT NULL,
    target BLOB NOT NULL,
    version BLOB NOT NULL,  -- the one relied on, or empty
    added INTEGER NOT NULL,
    removed INTEGER,
    PRIMARY KEY (line, relation, target, version, added)
) STRICT, WITHOUT ROWID;
