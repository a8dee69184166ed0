-- A record is in `placements` from its proposal until it retires, and `placement_history` has every step.
CREATE TABLE constitutions (version INTEGER PRIMARY KEY, seq INTEGER NOT NULL) STRICT;

CREATE TABLE placements (
    id BLOB PRIMARY KEY,
    state TEXT NOT NULL,
    version BLOB NOT NULL,
    root TEXT,
    proposed INTEGER,
    kept_by BLOB,
    halt BLOB,
    is_returning INTEGER NOT NULL,
    note BLOB
) STRICT, WITHOUT ROWID;
CREATE INDEX roots ON placements (root, state) WHERE root NOT NULL;
CREATE INDEX placements_by_keeper ON placements (kept_by) WHERE kept_by NOT NULL;
CREATE INDEX placements_by_halt ON placements (halt) WHERE state = 'halted';

CREATE TABLE placement_history (
    id BLOB NOT NULL,
    seq INTEGER NOT NULL,
    time INTEGER NOT NULL,
    head INTEGER NOT NULL,
    state TEXT,
    halt BLOB,
    note BLOB,
    PRIMARY KEY (id, seq)
) STRICT, WITHOUT ROWID;
CREATE INDEX placement_history_by_halt ON placement_history (halt) WHERE halt NOT NULL;

CREATE TABLE halts (
    id BLOB PRIMARY KEY,
    seq INTEGER NOT NULL,
    time INTEGER NOT NULL,
    causes BLOB NOT NULL,
    state TEXT NOT NULL,
    ended INTEGER,
    note BLOB
) STRICT;
CREATE INDEX halts_by_state ON halts (state, seq);

-- The standing decisions on each subject, folded.
CREATE TABLE subjects (subject TEXT NOT NULL, id BLOB NOT NULL, PRIMARY KEY (subject, id)) STRICT, WITHOUT ROWID;
CREATE INDEX subjects_by_decision ON subjects (id);

-- The admitted roots of each role, in the order of their records.
CREATE TABLE admitted_roots (num INTEGER PRIMARY KEY, role TEXT NOT NULL) STRICT;
CREATE INDEX roots_by_role ON admitted_roots (role);
