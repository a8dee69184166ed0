"""What the company must keep and may not keep: which mail is meant, legal holds, and the rules of retention."""
