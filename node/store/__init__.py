"""The two logs, and the words and files that their events name. It knows no subject."""
