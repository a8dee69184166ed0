-- The truth: two hash-chained logs, and the content that their events name by digest.
CREATE TABLE events (seq INTEGER PRIMARY KEY, data BLOB NOT NULL, hash BLOB NOT NULL) STRICT;
CREATE TABLE policy_events (seq INTEGER PRIMARY KEY, data BLOB NOT NULL, hash BLOB NOT NULL) STRICT;
CREATE TABLE contents (digest BLOB PRIMARY KEY, data BLOB NOT NULL) STRICT;

-- The bytes of attachments. An upload has no id until it is attached.
CREATE TABLE files (
    num INTEGER PRIMARY KEY,
    id BLOB UNIQUE,
    upload BLOB UNIQUE,
    member BLOB,
    agent TEXT,
    time INTEGER,
    approval BLOB
) STRICT;
CREATE TABLE chunks (
    file INTEGER NOT NULL,
    part INTEGER NOT NULL,
    size INTEGER NOT NULL,
    digest BLOB NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (file, part)
) STRICT;

-- Projections of `events`. A record's `num` is the event that made it.
CREATE TABLE records (
    num INTEGER PRIMARY KEY,
    id BLOB NOT NULL UNIQUE,
    author BLOB NOT NULL,
    author_address TEXT,
    agent TEXT,
    external INTEGER NOT NULL,
    time INTEGER NOT NULL,  -- as its author claims
    arrived INTEGER NOT NULL,
    scope INTEGER,          -- the folder whose policy it is under today: itself, if it is one; 0 for the top;
                            -- null if only its `readers` see it
    expect TEXT,            -- of a message
    chain INTEGER,          -- of mail: how many in a row agents wrote, ending with it
    creator TEXT            -- of a record that its sender did not make, as the sender claims
) STRICT;
CREATE INDEX foreign_records ON records (author) WHERE external;

-- A read as of N takes each record's last revision up to N.
CREATE TABLE revisions (
    num INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    version BLOB NOT NULL,
    basis BLOB NOT NULL,     -- the last version that changed its substance, and was not a minor edit
    content BLOB NOT NULL,
    words INTEGER NOT NULL,  -- the revision that brought this content: its key in `search` and `facets`
    title TEXT NOT NULL,
    editor TEXT,             -- the agent that wrote this content
    time INTEGER NOT NULL,
    type TEXT NOT NULL,
    kind TEXT NOT NULL,
    lifecycle TEXT,
    owner TEXT,
    folder INTEGER,
    status TEXT NOT NULL,
    boundary TEXT NOT NULL,
    PRIMARY KEY (num, seq)
) STRICT, WITHOUT ROWID;
CREATE INDEX revisions_by_kind ON revisions (kind) WHERE type != 'Message';
CREATE INDEX revisions_by_folder ON revisions (folder) WHERE folder IS NOT NULL;
CREATE INDEX revisions_by_owner ON revisions (owner, lifecycle) WHERE owner IS NOT NULL;

-- One row for each event.
CREATE TABLE changes (
    seq INTEGER PRIMARY KEY,
    num INTEGER NOT NULL,
    action TEXT NOT NULL,
    actor BLOB NOT NULL,
    agent TEXT,
    run TEXT,
    channel TEXT NOT NULL,
    time INTEGER NOT NULL,
    note BLOB,
    relation TEXT,
    target INTEGER  -- a link's other end, without which the change cannot be seen
) STRICT;
CREATE INDEX changes_by_record ON changes (num);
CREATE INDEX changes_by_time ON changes (time);
CREATE INDEX changes_by_run ON changes (actor, run) WHERE run IS NOT NULL;

CREATE TABLE folders (num INTEGER PRIMARY KEY, id BLOB NOT NULL, parent INTEGER NOT NULL) STRICT;

CREATE TABLE readers (num INTEGER NOT NULL, member BLOB NOT NULL, PRIMARY KEY (num, member)) STRICT, WITHOUT ROWID;

CREATE TABLE facets (
    words INTEGER NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (words, name, value)
) STRICT, WITHOUT ROWID;

CREATE TABLE suspects (num INTEGER PRIMARY KEY, seq INTEGER NOT NULL, entry BLOB NOT NULL) STRICT;

-- To whom a message was written, and with whom which version of any record was shared.
CREATE TABLE audience (
    num INTEGER NOT NULL,
    place INTEGER NOT NULL,
    address TEXT,
    principal BLOB,
    seq INTEGER NOT NULL,
    version BLOB,
    PRIMARY KEY (num, place)
) STRICT, WITHOUT ROWID;

CREATE TABLE inbox (
    member BLOB NOT NULL,
    seq INTEGER NOT NULL,
    num INTEGER NOT NULL,
    PRIMARY KEY (member, seq)
) STRICT, WITHOUT ROWID;

CREATE TABLE shelved (
    num INTEGER NOT NULL,
    member BLOB NOT NULL,
    added INTEGER NOT NULL,
    removed INTEGER,
    PRIMARY KEY (num, member, added)
) STRICT, WITHOUT ROWID;

-- Records that are seen by whoever sees another.
CREATE TABLE anchors (anchor INTEGER NOT NULL, num INTEGER NOT NULL, PRIMARY KEY (anchor, num)) STRICT, WITHOUT ROWID;

-- What agents have sent, for their budgets and their chains.
CREATE TABLE sends (
    agent TEXT NOT NULL,
    seq INTEGER NOT NULL,
    grant BLOB NOT NULL,
    time INTEGER NOT NULL,
    recipients INTEGER NOT NULL,
    approved INTEGER NOT NULL,
    PRIMARY KEY (agent, seq)
) STRICT, WITHOUT ROWID;
CREATE INDEX sends_by_time ON sends (agent, time);

-- Links as their sources claim them. The target may arrive later, or never.
CREATE TABLE claimed_links (
    source INTEGER NOT NULL,
    relation TEXT NOT NULL,
    target BLOB NOT NULL,
    added INTEGER NOT NULL,
    removed INTEGER,
    PRIMARY KEY (source, relation, target, added)
) STRICT, WITHOUT ROWID;
CREATE INDEX claims_by_target ON claimed_links (target);

-- The versions behind the links `relies_on` and `encloses`.
CREATE TABLE reliances (
    source INTEGER NOT NULL,
    relation TEXT NOT NULL,
    target BLOB NOT NULL,
    version BLOB NOT NULL,
    counts INTEGER NOT NULL,  -- a fault in the target marks the source
    seq INTEGER NOT NULL,
    PRIMARY KEY (source, relation, target, version)
) STRICT, WITHOUT ROWID;
CREATE INDEX dependents ON reliances (target) WHERE counts;

-- The records that rely on files, commits or URLs.
CREATE TABLE sourced (num INTEGER PRIMARY KEY) STRICT;

CREATE TABLE risks (
    num INTEGER NOT NULL,
    via INTEGER NOT NULL,
    cause BLOB NOT NULL,
    opened INTEGER NOT NULL,
    closed INTEGER,
    fault TEXT,  -- what became of `via`, if the cause starts there
    hops INTEGER NOT NULL,
    PRIMARY KEY (num, via, cause, opened)
) STRICT, WITHOUT ROWID;
CREATE INDEX risks_opened ON risks (opened);
CREATE INDEX risks_open ON risks (num) WHERE closed IS NULL;

-- The causes that a foreign record's sender has reaffirmed it against.
CREATE TABLE cleared (num INTEGER NOT NULL, cause BLOB NOT NULL, PRIMARY KEY (num, cause)) STRICT, WITHOUT ROWID;

-- The ids under which records travelled when someone other than their creator sent them.
CREATE TABLE aliases (alias BLOB PRIMARY KEY, id BLOB NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE attachments (id BLOB NOT NULL, num INTEGER NOT NULL, PRIMARY KEY (id, num)) STRICT, WITHOUT ROWID;
CREATE INDEX attachments_by_message ON attachments (num);

-- Our messages that expect something or were sent separately. Those with one `lead` are counted together.
CREATE TABLE requests (num INTEGER PRIMARY KEY, lead INTEGER NOT NULL, need INTEGER NOT NULL, judges TEXT NOT NULL) STRICT;
CREATE INDEX requests_by_lead ON requests (lead);

-- Each unit about a record that was received, but for a message itself; and then what those units state.
CREATE TABLE signed (
    num INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    member BLOB NOT NULL,
    unit BLOB NOT NULL,
    PRIMARY KEY (num, seq)
) STRICT, WITHOUT ROWID;

CREATE TABLE corrections (
    num INTEGER NOT NULL,
    rank BLOB NOT NULL,
    seq INTEGER NOT NULL,
    state INTEGER NOT NULL,  -- 0 current, 1 superseded, 2 retracted
    version BLOB NOT NULL,
    basis BLOB NOT NULL,
    successors TEXT NOT NULL,  -- their ids in hex, run together
    has_content INTEGER NOT NULL,
    PRIMARY KEY (num, rank, seq)
) STRICT, WITHOUT ROWID;

CREATE TABLE evidence (
    num INTEGER NOT NULL,
    party BLOB NOT NULL,
    rank BLOB NOT NULL,
    seq INTEGER NOT NULL,
    state TEXT NOT NULL,
    record BLOB,
    doubted INTEGER,
    PRIMARY KEY (num, party, rank, seq)
) STRICT, WITHOUT ROWID;
CREATE INDEX evidence_by_party ON evidence (party, record);

CREATE TABLE closures (
    num INTEGER NOT NULL,
    member BLOB NOT NULL,
    rank BLOB NOT NULL,
    seq INTEGER NOT NULL,
    doubted INTEGER,
    PRIMARY KEY (num, member, rank, seq)
) STRICT, WITHOUT ROWID;

CREATE TABLE claims (num INTEGER PRIMARY KEY, holder BLOB NOT NULL, agent TEXT, run TEXT, until INTEGER NOT NULL) STRICT;

CREATE TABLE idempotency (
    actor BLOB NOT NULL,
    agent TEXT NOT NULL,
    key BLOB NOT NULL,
    seq INTEGER NOT NULL,
    PRIMARY KEY (actor, agent, key)
) STRICT, WITHOUT ROWID;

CREATE VIRTUAL TABLE search USING fts5 (
    title, body, content = '', contentless_delete = 1,
    tokenize = "porter unicode61 remove_diacritics 2 categories 'L* N* M* Co So Sc' separators '$'"
);

-- Projections of `policy_events`.
CREATE TABLE members (
    principal BLOB PRIMARY KEY,
    seq INTEGER NOT NULL,
    name TEXT NOT NULL UNIQUE,
    address TEXT,
    removed INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE addresses (member BLOB NOT NULL, address TEXT NOT NULL, seq INTEGER NOT NULL, PRIMARY KEY (member, address))
STRICT, WITHOUT ROWID;

CREATE TABLE agents (name TEXT PRIMARY KEY, member BLOB NOT NULL, folder BLOB NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE grants (
    id BLOB PRIMARY KEY,
    seq INTEGER NOT NULL,
    parent BLOB,
    member BLOB NOT NULL,
    agent TEXT,
    terms BLOB NOT NULL,
    revoked INTEGER  -- when; a revocation is written to every descendant too
) STRICT;
CREATE INDEX grants_by_parent ON grants (parent) WHERE parent IS NOT NULL;

-- The top folder's id is empty.
CREATE TABLE policies (folder BLOB PRIMARY KEY, levels BLOB NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE approvals (
    id BLOB PRIMARY KEY,
    seq INTEGER NOT NULL,
    member BLOB NOT NULL,
    agent TEXT NOT NULL,
    grant BLOB NOT NULL,
    time INTEGER NOT NULL,
    why BLOB NOT NULL,
    head INTEGER NOT NULL,
    state TEXT NOT NULL,
    records BLOB,
    note BLOB
) STRICT;
CREATE INDEX approvals_by_member ON approvals (member, state, seq);

CREATE TABLE contacts (address TEXT PRIMARY KEY, principal BLOB NOT NULL) STRICT, WITHOUT ROWID;

-- Whom an address meant before it was repinned: in the policy before `seq`, and in the records up to `through`.
CREATE TABLE former_contacts (
    address TEXT NOT NULL,
    seq INTEGER NOT NULL,
    through INTEGER NOT NULL,
    principal BLOB NOT NULL,
    PRIMARY KEY (address, seq)
) STRICT, WITHOUT ROWID;

CREATE TABLE rules (
    member BLOB NOT NULL,
    who TEXT NOT NULL,  -- an address, a domain or a principal's id
    principal BLOB,     -- whom the address meant at first use
    action TEXT NOT NULL,
    source TEXT NOT NULL,
    seq INTEGER NOT NULL,
    PRIMARY KEY (member, who)
) STRICT, WITHOUT ROWID;
CREATE INDEX rules_by_principal ON rules (principal);

CREATE TABLE rule_files (member BLOB NOT NULL, seq INTEGER NOT NULL, PRIMARY KEY (member, seq)) STRICT, WITHOUT ROWID;

-- The links that count. A foreign record is superseded only by its own author, and an outsider's link reaches only
-- what that outsider wrote or was sent. Judged on reading, so the order of arrival makes no difference.
CREATE VIEW links AS
SELECT source.num AS source, source.id AS source_id, relation, target.num AS target, target.id AS target_id,
    max(added, target.num) AS added, removed
FROM claimed_links AS claim
JOIN records AS source ON source.num = claim.source
JOIN records AS target ON target.id = claim.target
WHERE source.num != target.num AND (
    NOT source.external
    OR source.author = target.author AND (target.external OR target.expect IS NOT NULL)
    OR relation != 'supersedes' AND EXISTS (
        SELECT 1 FROM audience LEFT JOIN contacts USING (address)
        WHERE audience.num = target.num AND source.author = coalesce(
            audience.principal,
            (SELECT principal FROM former_contacts AS former
             WHERE former.address = audience.address AND through >= audience.seq ORDER BY seq LIMIT 1),
            contacts.principal
        )
    )
);

-- The window. A record is in `gated` from its proposal until it retires, and `gatings` has every step.
CREATE TABLE constitutions (version INTEGER PRIMARY KEY, seq INTEGER NOT NULL) STRICT;

CREATE TABLE gated (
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
CREATE INDEX roots ON gated (root, state) WHERE root NOT NULL;
CREATE INDEX gated_by_keeper ON gated (kept_by) WHERE kept_by NOT NULL;
CREATE INDEX gated_by_halt ON gated (halt) WHERE state = 'halted';

CREATE TABLE gatings (
    id BLOB NOT NULL,
    seq INTEGER NOT NULL,
    time INTEGER NOT NULL,
    head INTEGER NOT NULL,
    state TEXT,
    halt BLOB,
    note BLOB,
    PRIMARY KEY (id, seq)
) STRICT, WITHOUT ROWID;
CREATE INDEX gatings_by_halt ON gatings (halt) WHERE halt NOT NULL;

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
