-- The administrators besides the owner.
CREATE TABLE administrators (member BLOB PRIMARY KEY, seq INTEGER NOT NULL) STRICT, WITHOUT ROWID;

-- The events that made an administrator who has since been dismissed.
CREATE TABLE dismissals (seq INTEGER PRIMARY KEY) STRICT;

-- Each version of the company's rules. The last is in force.
CREATE TABLE company_rules (seq INTEGER PRIMARY KEY, time INTEGER NOT NULL) STRICT;

-- Who may hold a token that is in another's name, because they issued it or one that it comes from.
CREATE TABLE token_holders (grant BLOB NOT NULL, holder BLOB NOT NULL, PRIMARY KEY (grant, holder)) STRICT, WITHOUT ROWID;

-- The approvals that a company rule has put before a second person, and who decided on them.
CREATE TABLE referrals (approval BLOB PRIMARY KEY, seq INTEGER NOT NULL, why BLOB NOT NULL, decided_by BLOB)
STRICT, WITHOUT ROWID;

-- Whose mail is accepted for as long as a grant holds. The columns are those of `rules`.
CREATE TABLE grant_rules (
    member BLOB NOT NULL,
    who TEXT NOT NULL,
    principal BLOB,
    source TEXT NOT NULL,
    grant BLOB NOT NULL,
    seq INTEGER NOT NULL,
    expires INTEGER,
    PRIMARY KEY (member, who, grant)
) STRICT, WITHOUT ROWID;
CREATE INDEX grant_rules_by_principal ON grant_rules (principal);
CREATE INDEX grant_rules_in_order ON grant_rules (member, seq);
CREATE INDEX grant_rules_by_who ON grant_rules (who);
CREATE INDEX referrals_by_decider ON referrals (decided_by);
CREATE INDEX tokens_by_holder ON token_holders (holder);
