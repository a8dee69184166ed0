-- A record of this workspace whose supersession or retraction may be a thief's, until a person decides.
CREATE TABLE disputes (
    num INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    member BLOB NOT NULL,
    holder TEXT,             -- the reader who takes it to be in `state`; null if it is in that state here
    state TEXT NOT NULL,
    -- Of one from here: the first event since the theft, and the first two numbers of an order from before the reset.
    start INTEGER,
    recoveries INTEGER,
    position INTEGER,
    ended INTEGER,
    PRIMARY KEY (num, seq)
) STRICT, WITHOUT ROWID;
CREATE INDEX disputes_open ON disputes (member, seq) WHERE ended IS NULL;
