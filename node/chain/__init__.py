"""The chain behind a record: walking it, showing it, and sealing it for an auditor."""
