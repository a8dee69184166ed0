-- An envelope is forgotten once no delivery is in it: each was sealed afresh, or was a chunk and is confirmed.
CREATE TRIGGER envelope_left AFTER UPDATE OF envelope ON deliveries WHEN old.envelope NOT NULL BEGIN
    DELETE FROM envelopes
    WHERE name = old.envelope AND NOT EXISTS (SELECT 1 FROM deliveries WHERE envelope = old.envelope);
END;
CREATE TRIGGER delivery_removed AFTER DELETE ON deliveries WHEN old.envelope NOT NULL BEGIN
    DELETE FROM envelopes
    WHERE name = old.envelope AND NOT EXISTS (SELECT 1 FROM deliveries WHERE envelope = old.envelope);
END;
