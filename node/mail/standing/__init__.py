"""Keeps what a reader believes of a foreign record in step with what its author has signed."""
