"""Which domains count as one sender, for every bound on what strangers may store."""

from functools import cache, lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from publicsuffixlist import PublicSuffixList


@lru_cache(maxsize=4096)
def registrable(domain: str) -> str:
    """Return the part of a domain that someone had to register: `acme.co.uk`, of `mail.acme.co.uk`.

    Whoever has that can make any number of names under it. A domain that is itself a public suffix counts as itself.
    """
    return domain if domain.count(".") < 2 else _suffixes().privatesuffix(domain) or domain


@cache
def _suffixes() -> "PublicSuffixList":
    """Load the Public Suffix List that the package ships. Nothing is fetched."""
    from publicsuffixlist import PublicSuffixList  # it takes over a megabyte, and many processes never need it

    return PublicSuffixList()
