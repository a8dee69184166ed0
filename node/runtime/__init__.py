"""The running node: its scheduler, its workers and its periodic checks. Its event loop waits for no lock."""
