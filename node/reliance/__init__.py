"""What relies on what: strong references, and the marks that put a record at risk."""
