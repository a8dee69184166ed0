-- Answers to what was received, which wait for a moment so that those for one sender can leave together.
CREATE TABLE owed_answers (
    member BLOB NOT NULL,
    sender BLOB NOT NULL,
    home TEXT NOT NULL,
    unit BLOB NOT NULL,
    admission TEXT NOT NULL,
    code TEXT
) STRICT;
