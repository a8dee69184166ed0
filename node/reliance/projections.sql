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
CREATE INDEX risks_open_since ON risks (num, opened) WHERE closed IS NULL;
CREATE INDEX risks_closed ON risks (num, closed) WHERE closed NOT NULL;
CREATE INDEX risks_that_start ON risks (num, via, closed) WHERE fault NOT NULL;

-- The causes that a foreign record's sender has reaffirmed it against.
CREATE TABLE cleared (num INTEGER NOT NULL, cause BLOB NOT NULL, PRIMARY KEY (num, cause)) STRICT, WITHOUT ROWID;

CREATE INDEX risks_at_origin ON risks (cause) WHERE via = 0 OR fault NOT NULL;

CREATE TABLE reinstatements (
    num INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    member BLOB NOT NULL,       -- who made it, or was told of it
    position INTEGER NOT NULL,  -- of the entry that reported the theft
    floor BLOB NOT NULL,        -- it takes back the statements that rank below this,
    start INTEGER NOT NULL,     -- and came with this event or later
    ended INTEGER,
    PRIMARY KEY (num, seq)
) STRICT, WITHOUT ROWID;
