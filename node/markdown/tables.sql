-- Adopted folders of Markdown. Paths below a root use `/`, and the root's own is empty.
CREATE TABLE bound_roots (num INTEGER PRIMARY KEY, path TEXT NOT NULL UNIQUE) STRICT;

CREATE TABLE bound_folders (root INTEGER NOT NULL, path TEXT NOT NULL, folder BLOB NOT NULL, PRIMARY KEY (root, path))
STRICT, WITHOUT ROWID;

CREATE TABLE bindings (
    root INTEGER NOT NULL,
    path TEXT NOT NULL,
    record BLOB NOT NULL,
    digest BLOB NOT NULL,  -- of the file, when it was last read
    base TEXT NOT NULL,    -- JSON: a digest of each field's last agreed value
    links TEXT NOT NULL,   -- JSON: those that the file made
    missing INTEGER NOT NULL,
    PRIMARY KEY (root, path)
) STRICT, WITHOUT ROWID;
