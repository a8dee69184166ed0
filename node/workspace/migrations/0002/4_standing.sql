-- Correspondents' capabilities and thefts are kept. With no head, each is read again at the next lookup.
ALTER TABLE correspondents ADD COLUMN capabilities TEXT NOT NULL DEFAULT '';
ALTER TABLE correspondents ADD COLUMN thefts BLOB;
UPDATE correspondents SET head = x'';
-- Those who have long been silent are looked up again, each on their own day of the month.
UPDATE correspondents SET due = unixepoch() + 2592000 - (unixepoch() - exchanged) % 2592000 WHERE due IS NULL;

-- A correction, evidence or a closure that was given up is tried again.
UPDATE deliveries SET open = 1, due = 0, ended = NULL, envelope = NULL, admission = 'unknown'
WHERE kind IN ('correction', 'evidence', 'closure') AND payload NOT NULL AND NOT open
AND (ended = 'rejected' OR admission = 'refused' AND code NOT NULL);
INSERT INTO routes (author, target, home, due)
SELECT DISTINCT author, target, home, 0 FROM deliveries JOIN correspondents ON member = author AND principal = unhex(target)
WHERE open ON CONFLICT DO UPDATE SET due = 0;

CREATE TABLE inquiries (
    num INTEGER NOT NULL,
    member BLOB NOT NULL,
    author BLOB NOT NULL,
    due REAL,                               -- when to ask next; null once there is no reason to
    wanted INTEGER NOT NULL DEFAULT 0,      -- ask then even if nothing relies on it
    prove INTEGER NOT NULL DEFAULT 0,       -- send proof with it, since the author may have forgotten
    unanswered INTEGER NOT NULL DEFAULT 0,  -- how many questions have gone since the author's last word
    disclaimed INTEGER NOT NULL DEFAULT 0,  -- that word was that they know of no such record
    refused INTEGER NOT NULL DEFAULT 0,     -- the member's rules turned the author's last correction away
    -- The last confirmation: its time, the name of its provenance in `contents`, and the signed unit.
    confirmed INTEGER,
    provenance BLOB,
    confirmation BLOB,
    PRIMARY KEY (num, member)
) STRICT;
CREATE INDEX inquiries_due ON inquiries (due) WHERE due IS NOT NULL;
CREATE INDEX inquiries_by_author ON inquiries (member, author, due);
CREATE INDEX inquiries_refused ON inquiries (member) WHERE refused;

-- Whatever may be relied on is looked at now, and asked about if it is.
INSERT INTO inquiries (num, member, author, due)
SELECT DISTINCT r.num, actor, r.author, 1 FROM records AS r JOIN changes USING (num)
WHERE r.external AND action = 'received' AND (
    r.expect IS NULL OR r.id IN (SELECT target FROM reliances WHERE counts)
    OR r.num IN (SELECT num FROM deliveries WHERE kind = 'record')
    OR r.num IN (SELECT source FROM claimed_links JOIN records AS asked ON asked.id = target
        WHERE relation = 'reply_to' AND NOT asked.external AND asked.expect IN ('ack', 'reply'))
);

CREATE INDEX risks_at_origin ON risks (cause) WHERE via = 0 OR fault NOT NULL;

CREATE TABLE reinstatements (
    num INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    member BLOB NOT NULL,       -- who made it, or was told of it
    position INTEGER NOT NULL,  -- of the entry that reported the theft
    floor BLOB NOT NULL,        -- it takes back the statements that rank below this,
    start INTEGER NOT NULL,     -- and came with this event or later
    ended INTEGER,
    PRIMARY KEY (num, seq)
) STRICT, WITHOUT ROWID;

-- A record of this workspace whose supersession or retraction may be a thief's, until a person decides.
CREATE TABLE disputes (
    num INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    member BLOB NOT NULL,
    holder TEXT,             -- the reader who takes it to be in `state`; null if it is in that state here
    state TEXT NOT NULL,
    -- Of one from here: the first event since the theft, and the first two numbers of an order from before the reset.
    start INTEGER,
    recoveries INTEGER,
    position INTEGER,
    ended INTEGER,
    PRIMARY KEY (num, seq)
) STRICT, WITHOUT ROWID;
CREATE INDEX disputes_open ON disputes (member, seq) WHERE ended IS NULL;
