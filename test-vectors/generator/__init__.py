"""Makes `vectors.jsonl` from the rules in `specs/`. It uses no Tidings code, and verifies nothing."""
