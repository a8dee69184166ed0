-- The PostgreSQL server on which the log is known to be whole. A promotion changes the timeline, and so the name.
CREATE TABLE trusted_server (name TEXT NOT NULL) STRICT;
-- PostgreSQL: CREATE VIEW this_server AS SELECT system_identifier || '/' || left(pg_walfile_name(pg_current_wal_lsn()), 8)
-- PostgreSQL: AS name FROM pg_control_system();
-- PostgreSQL: INSERT INTO trusted_server SELECT name FROM this_server;
-- When the log last began afresh. Names that were lost with the earlier one may yet be put back.
CREATE TABLE names_awaited (since INTEGER NOT NULL) STRICT;
