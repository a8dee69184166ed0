"""From the log to a relay: the outbox, its sender, and what recipients answered."""
