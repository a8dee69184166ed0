"""From the spool to the log: verifying, the receiver's rules, the hold, and admission."""
