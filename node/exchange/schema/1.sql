-- These tables share the workspace's transactions. They are not projections, and replay leaves them out.

-- One member's way to one recipient, while there is work for it. Each route backs off alone.
CREATE TABLE routes (
    author BLOB NOT NULL,
    target TEXT NOT NULL,  -- a principal in hex, or an address that has not been looked up yet
    home TEXT NOT NULL,
    due REAL NOT NULL,
    failures INTEGER NOT NULL DEFAULT 0,
    code TEXT,
    problem TEXT,
    PRIMARY KEY (author, target)
) STRICT, WITHOUT ROWID;
CREATE INDEX routes_by_due ON routes (due);

-- One unit for one recipient. A disposition's or a notice's row goes once a relay has it, and a chunk's once it is
-- confirmed. The rest stay: they are the memory of who was told what.
CREATE TABLE deliveries (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    author BLOB NOT NULL,
    target TEXT NOT NULL,
    unit BLOB NOT NULL,
    kind TEXT NOT NULL,
    num INTEGER,   -- the record that it is, or is about; null if it is never answered
    address TEXT,  -- as its author wrote it
    expires INTEGER NOT NULL,
    open INTEGER NOT NULL DEFAULT 1,  -- there is still something to do or to wait for
    due REAL,      -- when to seal it, or seal it afresh; null while a relay has it
    envelope BLOB,
    seals INTEGER NOT NULL DEFAULT 0,
    touched REAL,  -- when it was last submitted or answered
    admission TEXT NOT NULL DEFAULT 'unknown',
    ended TEXT,    -- 'rejected' or 'expired', once we have given up; 'acknowledged' for a member
    withdrawn INTEGER NOT NULL DEFAULT 0,
    dismissed INTEGER NOT NULL DEFAULT 0,
    code TEXT,
    problem TEXT,
    -- Of a message: how many chunks its attachments have, and how many of them are queued and confirmed.
    parts INTEGER NOT NULL DEFAULT 0,
    parts_sent INTEGER NOT NULL DEFAULT 0,
    parts_done INTEGER NOT NULL DEFAULT 0,
    -- Of a chunk: its message's row, and its place.
    whole INTEGER,
    part INTEGER,
    -- Of a statement: its counter, the id that it names, and digests of what it said and of the revision.
    counter INTEGER,
    subject BLOB,
    gist BLOB,
    substance BLOB,
    source INTEGER,  -- the record whose words are its reason
    approval BLOB,   -- what a person is asked before the revision itself can follow
    -- Of a record.
    revision INTEGER,
    enclosed_in BLOB,
    follow INTEGER,
    boundary TEXT,
    payload BLOB     -- but a message's is in `contents`, and a chunk's is made when it is needed
) STRICT;
CREATE INDEX deliveries_about ON deliveries (num, author, target) WHERE kind != 'message';
CREATE INDEX deliveries_by_source ON deliveries (source) WHERE source IS NOT NULL;
CREATE INDEX deliveries_enclosed ON deliveries (enclosed_in) WHERE enclosed_in IS NOT NULL;
CREATE INDEX deliveries_feeding ON deliveries (author, target) WHERE parts_sent < parts;
CREATE INDEX deliveries_stating ON deliveries (author, target) WHERE open AND kind IN ('correction', 'closure');
CREATE INDEX deliveries_by_unit ON deliveries (unit);
CREATE INDEX deliveries_by_envelope ON deliveries (envelope) WHERE envelope IS NOT NULL;
CREATE INDEX deliveries_due ON deliveries (author, target, due) WHERE due IS NOT NULL;
CREATE INDEX deliveries_open ON deliveries (author, target, expires) WHERE open;
CREATE INDEX deliveries_unconfirmed ON deliveries (author, num)
WHERE num IS NOT NULL AND admission IN ('unknown', 'held') AND NOT dismissed;

-- The last event that those outside have been told of, and the requests that were open then.
CREATE TABLE settled (seq INTEGER NOT NULL) STRICT;
INSERT INTO settled VALUES (0);
CREATE TABLE obligations (
    member BLOB NOT NULL,
    side TEXT NOT NULL,  -- 'owed' or 'awaited'
    num INTEGER NOT NULL,
    PRIMARY KEY (member, side, num)
) STRICT, WITHOUT ROWID;
CREATE INDEX obligations_by_request ON obligations (num);

-- An envelope that a relay accepted, with that relay's latest receipt.
CREATE TABLE envelopes (
    name BLOB PRIMARY KEY,
    author BLOB NOT NULL,
    target TEXT NOT NULL,
    relay TEXT NOT NULL,
    submitted REAL NOT NULL,
    expires INTEGER NOT NULL,
    state TEXT NOT NULL,
    receipt BLOB NOT NULL,
    due REAL  -- when to ask the relay again; null once there is nothing more to learn
) STRICT;
CREATE INDEX envelopes_due ON envelopes (author, target, due) WHERE due IS NOT NULL;

-- The final answer on each unit received, so that a duplicate gets the same one.
CREATE TABLE admissions (
    member BLOB NOT NULL,
    unit BLOB NOT NULL,
    sender BLOB NOT NULL,
    admission TEXT NOT NULL,
    time INTEGER NOT NULL,
    PRIMARY KEY (member, unit)
) STRICT, WITHOUT ROWID;
CREATE INDEX refusals ON admissions (time) WHERE admission = 'refused';

-- Verified mail that waits for a person. It is in no record and no index.
CREATE TABLE held (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id BLOB NOT NULL,  -- of the record that it is, or is about
    member BLOB NOT NULL,
    unit BLOB NOT NULL,
    kind TEXT NOT NULL,
    parent BLOB,       -- the message that it came with
    sender BLOB NOT NULL,
    address TEXT,
    home TEXT NOT NULL,
    bytes INTEGER NOT NULL,
    time INTEGER NOT NULL,
    subject TEXT NOT NULL,
    signed BLOB NOT NULL,
    attestation BLOB NOT NULL,
    descriptor BLOB NOT NULL,
    history BLOB NOT NULL,  -- its name in `held_histories`
    suspect BLOB,           -- the entry that says so
    UNIQUE (member, unit)
) STRICT;
CREATE INDEX held_by_id ON held (id, member);
CREATE INDEX held_by_parent ON held (parent) WHERE parent IS NOT NULL;
CREATE INDEX held_by_sender ON held (member, sender, home, address, bytes);
CREATE INDEX held_by_history ON held (history);
CREATE TABLE held_histories (name BLOB PRIMARY KEY, data BLOB NOT NULL) STRICT;

-- Everyone with whom a member has exchanged a message, as last looked up.
CREATE TABLE correspondents (
    member BLOB NOT NULL,
    principal BLOB NOT NULL,
    home TEXT NOT NULL,
    address TEXT,
    head BLOB NOT NULL,
    resets BLOB NOT NULL,  -- the names of those that have been acted on
    exchanged INTEGER NOT NULL,
    due REAL,              -- when to look them up again; null once 30 days have passed in silence
    PRIMARY KEY (member, principal)
) STRICT;
CREATE INDEX correspondents_due ON correspondents (due) WHERE due IS NOT NULL;

-- Checkpoints that came in envelopes and differ from ours, until their directory has accounted for them.
CREATE TABLE heard (
    sender BLOB NOT NULL,
    domain TEXT NOT NULL,
    data BLOB NOT NULL,
    time INTEGER NOT NULL,
    due REAL NOT NULL DEFAULT 0,
    PRIMARY KEY (sender, domain)
) STRICT;
CREATE INDEX heard_due ON heard (due);

-- Whether this home speaks for a member, and how far it has checked what the directory says of them.
CREATE TABLE standings (
    member BLOB PRIMARY KEY,
    state TEXT NOT NULL DEFAULT 'active',
    recoveries INTEGER NOT NULL DEFAULT 0,  -- these two order its statements
    position INTEGER NOT NULL DEFAULT 0,
    package BLOB,      -- the one that it came from
    attestation BLOB,  -- the latest of its own head, to reinstate it with
    binding BLOB,      -- the first of its name in this generation of the log, to prove an impostor with
    due REAL NOT NULL DEFAULT 0,
    origin TEXT,       -- the log that has been scanned
    scanned INTEGER NOT NULL DEFAULT 0,
    frontier BLOB NOT NULL DEFAULT x'',
    unproven INTEGER   -- since when the scan has failed
) STRICT;

-- The domains that have been a member's home, on any branch of its history.
CREATE TABLE former_homes (
    member BLOB NOT NULL,
    domain TEXT NOT NULL,
    since INTEGER NOT NULL,
    untold INTEGER NOT NULL,  -- it has not taken the last recovery
    due REAL NOT NULL,
    PRIMARY KEY (member, domain)
) STRICT;

-- Installations in other folders.
CREATE TABLE installations (key BLOB PRIMARY KEY, member BLOB NOT NULL, folder TEXT NOT NULL) STRICT;

CREATE TABLE alarms (
    id INTEGER PRIMARY KEY,
    time INTEGER NOT NULL,
    code TEXT NOT NULL,
    subject TEXT NOT NULL,
    own INTEGER NOT NULL,  -- about a member or their domain, and not about someone else's directory
    member BLOB,
    message TEXT NOT NULL,
    proof BLOB,
    cleared INTEGER NOT NULL DEFAULT 0,
    UNIQUE (code, subject)
) STRICT;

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
