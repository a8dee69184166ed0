"""A member's own principal: changing its keys and its home, carrying it elsewhere, and watching over it."""
