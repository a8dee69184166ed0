-- Each is numbered by the policy event that made it, and `ended` by the one that released or removed it.
CREATE TABLE legal_holds (seq INTEGER PRIMARY KEY, ended INTEGER) STRICT;

CREATE TABLE retention_rules (seq INTEGER PRIMARY KEY, ended INTEGER) STRICT;
