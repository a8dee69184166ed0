-- The foreign records that a member asks their authors about, and what came of that.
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
