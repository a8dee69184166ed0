CREATE TABLE principals (
    principal BLOB PRIMARY KEY,
    head BLOB NOT NULL,
    position INTEGER NOT NULL,
    leaf INTEGER NOT NULL,  -- the head's
    home TEXT NOT NULL,     -- another domain, if it has moved
    suspended INTEGER NOT NULL DEFAULT 0
) STRICT, WITHOUT ROWID;

-- The standing branch of each history. `overridden` keeps what a recovery replaced.
CREATE TABLE entries (
    principal BLOB NOT NULL,
    position INTEGER NOT NULL,
    name BLOB NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (principal, position)
) STRICT;
CREATE TABLE overridden (name BLOB PRIMARY KEY, principal BLOB NOT NULL, data BLOB NOT NULL) STRICT;

-- A released name keeps its row, so that an attestation from before `changed` cannot reinstate it.
CREATE TABLE names (
    name TEXT PRIMARY KEY,
    principal BLOB UNIQUE,
    leaf INTEGER NOT NULL,
    changed INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE invites (
    secret_hash BLOB PRIMARY KEY,
    name TEXT NOT NULL,
    expires INTEGER NOT NULL,
    used_by BLOB
) STRICT, WITHOUT ROWID;
CREATE INDEX unused_invites ON invites (name) WHERE used_by IS NULL;

-- The transparency log: its leaves, and each node of its tree whose width is a power of two.
CREATE TABLE log (id INTEGER PRIMARY KEY, domain TEXT NOT NULL, generation INTEGER NOT NULL) STRICT;
CREATE TABLE leaves (position INTEGER PRIMARY KEY, data BLOB NOT NULL) STRICT;
CREATE TABLE nodes (low INTEGER NOT NULL, high INTEGER NOT NULL, hash BLOB NOT NULL, PRIMARY KEY (low, high))
STRICT, WITHOUT ROWID;

-- The PostgreSQL server on which the log is known to be whole. A promotion changes the timeline, and so the name.
CREATE TABLE trusted_server (name TEXT NOT NULL) STRICT;
-- PostgreSQL: CREATE VIEW this_server AS SELECT system_identifier || '/' || left(pg_walfile_name(pg_current_wal_lsn()), 8)
-- PostgreSQL: AS name FROM pg_control_system();
-- PostgreSQL: INSERT INTO trusted_server SELECT name FROM this_server;
-- When the log last began afresh. Names that were lost with the earlier one may yet be put back.
CREATE TABLE names_awaited (since INTEGER NOT NULL) STRICT;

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

-- The principals whose names are a workspace's.
CREATE TABLE tenures (
    principal BLOB PRIMARY KEY,
    workspace BLOB NOT NULL,  -- its owner
    late INTEGER NOT NULL,    -- the claim is not in the first entry
    void INTEGER NOT NULL DEFAULT 0,
    -- Once the member has departed: the name that is kept from them, the workspace's entries, and the heir.
    name TEXT,
    branch BLOB,
    heir BLOB,
    succession BLOB
) STRICT;
CREATE INDEX kept_names ON tenures (name) WHERE name IS NOT NULL;
