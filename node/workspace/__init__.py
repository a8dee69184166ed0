"""What concerns every subject at once: the file and its migrations, verifying, rebuilding, erasing and approving."""
