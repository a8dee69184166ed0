-- The removed members for whom a successor was named, and whose addresses therefore take new mail.
CREATE TABLE successions (leaver BLOB PRIMARY KEY, successor BLOB) STRICT, WITHOUT ROWID;
