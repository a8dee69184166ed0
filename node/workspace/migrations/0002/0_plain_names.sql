-- Five tables get names that say what they hold. No row changes.
ALTER TABLE standings RENAME TO member_states;
ALTER TABLE settled RENAME TO updated_through;
ALTER TABLE heard RENAME TO heard_checkpoints;
ALTER TABLE gated RENAME TO placements;
ALTER TABLE gatings RENAME TO placement_history;

DROP INDEX gated_by_keeper;
DROP INDEX gated_by_halt;
DROP INDEX gatings_by_halt;
CREATE INDEX placements_by_keeper ON placements (kept_by) WHERE kept_by NOT NULL;
CREATE INDEX placements_by_halt ON placements (halt) WHERE state = 'halted';
CREATE INDEX placement_history_by_halt ON placement_history (halt) WHERE halt NOT NULL;
