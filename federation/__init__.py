"""The Tidings protocol: principals, names, envelopes and relays, with no workspace. See `docs/python.md`."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from federation.client.account import Account
    from federation.client.client import Client, Mail
    from federation.core.attestation import TrustedIdentity
    from federation.core.errors import Code, TidingsError
    from federation.core.ids import cid
    from federation.core.quorums import Quorum
    from federation.core.units import Disposition, Message, Notice

if sys.platform == "win32":
    raise ImportError("Tidings does not run on Windows. Install it in the Windows Subsystem for Linux (WSL 2).")

__all__ = [
    "Account",
    "Client",
    "Code",
    "Disposition",
    "Mail",
    "Message",
    "Notice",
    "Quorum",
    "TidingsError",
    "TrustedIdentity",
    "cid",
]

_MODULES = {
    "Account": "client.account",
    "Client": "client.client",
    "Mail": "client.client",
    "TrustedIdentity": "core.attestation",
    "Code": "core.errors",
    "TidingsError": "core.errors",
    "Quorum": "core.quorums",
    "cid": "core.ids",
    "Disposition": "core.units",
    "Message": "core.units",
    "Notice": "core.units",
}


def __getattr__(name: str) -> object:
    """Load a public name when it is first used, so that a local command never pays for the HTTP client."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
