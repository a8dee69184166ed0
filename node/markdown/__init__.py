"""Folders of Markdown: reading them, keeping them in step with records, and exporting records as files."""
