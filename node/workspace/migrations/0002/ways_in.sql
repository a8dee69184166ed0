-- The indexes that keep a call from reading what it does not touch. `reprojecting.py` fills the tables among them.
DROP INDEX revisions_by_kind;
DROP INDEX revisions_by_folder;
DROP INDEX revisions_by_owner;

-- The records that have each term. See `terms.py`.
CREATE TABLE terms (
    term TEXT NOT NULL,
    is_past INTEGER NOT NULL,
    num INTEGER NOT NULL,
    PRIMARY KEY (term, is_past, num)
) STRICT, WITHOUT ROWID;

-- The records that may have been written for a request. See `possible_answers.py`.
CREATE TABLE possible_answers (num INTEGER PRIMARY KEY) STRICT;

CREATE INDEX records_by_scope ON records (scope) WHERE scope NOT NULL;
CREATE INDEX sent_messages ON records (author) WHERE expect NOT NULL AND NOT external;
CREATE INDEX readers_by_member ON readers (member);
CREATE INDEX folders_by_parent ON folders (parent);
CREATE INDEX moves_by_folder ON folder_moves (num);
CREATE INDEX facets_by_value ON facets (name, value);
CREATE INDEX anchors_by_remark ON anchors (num);
CREATE INDEX successors ON claimed_links (target, relation) WHERE relation = 'supersedes';
CREATE INDEX reaffirmations ON changes (num, action) WHERE action = 'reaffirmed';

CREATE INDEX members_in_order ON members (seq);
CREATE INDEX agents_by_folder ON agents (folder);
CREATE INDEX agents_by_member ON agents (member);
CREATE INDEX grants_in_order ON grants (seq);
CREATE INDEX grants_by_member ON grants (member, seq);
CREATE INDEX grants_by_agent ON grants (agent) WHERE agent NOT NULL AND revoked IS NULL;
CREATE INDEX appointments_by_desk ON appointments (desk);

-- The standing decisions on each subject, folded.
CREATE TABLE subjects (subject TEXT NOT NULL, id BLOB NOT NULL, PRIMARY KEY (subject, id)) STRICT, WITHOUT ROWID;
CREATE INDEX subjects_by_decision ON subjects (id);

CREATE INDEX risks_closed ON risks (num, closed) WHERE closed NOT NULL;
CREATE INDEX risks_that_start ON risks (num, via, closed) WHERE fault NOT NULL;
