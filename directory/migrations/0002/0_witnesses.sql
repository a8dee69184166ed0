-- Witnesses of this log. Those that are Tidings domains are in the descriptor, and not here.
CREATE TABLE outside_witnesses (key TEXT PRIMARY KEY, url TEXT NOT NULL) STRICT;
-- The latest tree note that each witness, a domain or a verifier key, has cosigned for this log.
CREATE TABLE cosignatures (
    witness TEXT PRIMARY KEY,
    generation INTEGER NOT NULL,
    size INTEGER NOT NULL,
    time INTEGER NOT NULL,
    note BLOB NOT NULL
) STRICT;

-- The domains of which this one is a witness, and how far the mirror has read the log of each.
CREATE TABLE witnessed_domains (
    domain TEXT PRIMARY KEY,
    generation INTEGER NOT NULL,
    mirrored INTEGER NOT NULL,
    frontier BLOB NOT NULL
) STRICT;
-- The latest tree that it has cosigned of each log. A row outlasts the witnessing, which must never start again at 0.
CREATE TABLE cosigned_trees (
    origin_hash BLOB PRIMARY KEY,
    domain TEXT NOT NULL,
    generation INTEGER NOT NULL,
    size INTEGER NOT NULL,
    time INTEGER NOT NULL,
    note BLOB NOT NULL
) STRICT;
CREATE INDEX cosigned_trees_by_domain ON cosigned_trees (domain, generation);
-- The last entry that the mirror has looked at of each principal there, and their history if it has a recovery.
CREATE TABLE mirrored_principals (
    domain TEXT NOT NULL,
    principal BLOB NOT NULL,
    head BLOB NOT NULL,
    recoveries BLOB NOT NULL,
    PRIMARY KEY (domain, principal)
) STRICT;
CREATE TABLE pinned_descriptors (domain TEXT PRIMARY KEY, data BLOB NOT NULL) STRICT;
