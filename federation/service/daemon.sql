-- What both daemons have.
CREATE TABLE rates (key BLOB PRIMARY KEY, full_at REAL NOT NULL) STRICT, WITHOUT ROWID;
CREATE TABLE health (id INTEGER PRIMARY KEY, data BLOB NOT NULL) STRICT;
-- It has a row once the domain has moved to another database.
CREATE TABLE retired (id INTEGER PRIMARY KEY) STRICT;
