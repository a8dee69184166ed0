-- The latest turn that each principal has taken here. It is never pruned, so a copy of any age meets it.
CREATE TABLE turns (
    principal BLOB PRIMARY KEY,
    id BLOB NOT NULL,
    beacon BLOB NOT NULL,  -- its name
    taken INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
