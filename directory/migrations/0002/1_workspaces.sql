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
