"""Every operation and page, on a workspace and on one ten times its size. `comparing` is where it starts."""
