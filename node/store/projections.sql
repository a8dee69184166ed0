-- The events of the policy log that an administrator may read, under each thing that they mention. See `mentions.py`.
CREATE TABLE mentions (
    what ANY NOT NULL,
    seq INTEGER NOT NULL,
    time INTEGER NOT NULL,
    PRIMARY KEY (what, seq)
) STRICT, WITHOUT ROWID;
CREATE INDEX mentions_by_time ON mentions (time) WHERE what = '';
