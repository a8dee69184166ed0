"""The principal's node: a governed workspace, and the exchange that fills it. See `docs/python.md`."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from node.api.chain_check import verify_chain
    from node.api.python import Workspace

__all__ = ["Workspace", "verify_chain"]


def __getattr__(name: str) -> object:
    """Load a public name when it is first used."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module("node.api.python" if name == "Workspace" else "node.api.chain_check"), name)
