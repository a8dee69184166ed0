"""Notes, tasks, decisions and all other records: their events, and reading and writing them as one caller."""
