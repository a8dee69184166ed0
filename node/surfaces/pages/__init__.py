"""The workbench: pages for people. Each reads and writes only by calling operations."""
