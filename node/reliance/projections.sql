CREATE TABLE risks (
    num INTEGER NOT NULL,
    via INTEGER NOT NULL,
    cause BLOB NOT NULL,
    opened INTEGER NOT NULL,
    closed INTEGER,
    fault TEXT,  -- what became of `via`, if the cause starts there
    hops INTEGER NOT NULL,
    PRIMARY KEY (num, via, cause, opened)
) STRICT, WITHOUT ROWID;
CREATE INDEX risks_opened ON risks (opened);
CREATE INDEX risks_open ON risks (num) WHERE closed IS NULL;

-- The causes that a foreign record's sender has reaffirmed it against.
CREATE TABLE cleared (num INTEGER NOT NULL, cause BLOB NOT NULL, PRIMARY KEY (num, cause)) STRICT, WITHOUT ROWID;
