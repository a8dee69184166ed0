-- The bookmarks that have passed between a member and a correspondent.
CREATE TABLE bookmarks (
    member BLOB NOT NULL,
    principal BLOB NOT NULL,
    given BLOB,             -- the name of the member's last
    sent INTEGER NOT NULL,  -- when that left
    vouched BLOB NOT NULL,  -- the names of the member's that were last shown, and prove no loss
    held BLOB NOT NULL,     -- the correspondent's
    PRIMARY KEY (member, principal)
) STRICT;

-- It only keeps a bookmark from showing how long the log is.
CREATE TABLE bookmark_secret (secret BLOB NOT NULL) STRICT;
INSERT INTO bookmark_secret VALUES (randomblob(32));

-- A random mark for each chunk that has arrived. A chunk is no event, and a bookmark must show its loss too.
CREATE TABLE chunk_arrivals (seq INTEGER PRIMARY KEY, hash BLOB NOT NULL) STRICT;
