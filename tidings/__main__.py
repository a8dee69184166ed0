"""Lets `python -m tidings` run the command."""

from tidings.main import main

main()
