"""Folders of Markdown files, read as people keep them. Nothing here knows the workspace."""
