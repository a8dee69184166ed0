"""Disclosure: the company's mail, written out so that a lawyer can read it and anyone can check it."""
