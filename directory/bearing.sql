-- The last date that the directory trusted, and what it had signed by then. `dating.py` explains the columns.
CREATE TABLE bearing (
    id INTEGER PRIMARY KEY,
    date INTEGER NOT NULL,
    boot TEXT NOT NULL,
    uptime REAL NOT NULL,
    generation INTEGER NOT NULL,
    size INTEGER NOT NULL,
    floor INTEGER NOT NULL,
    ceiling INTEGER NOT NULL
) STRICT;
