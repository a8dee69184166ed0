"""Keeps every token away from the node's machine: from its files, and from the settings of its network.

The registry applies this to each call, by the types and names of the operation's fields, so no operation has a check of
its own. A field that names a file is a `Path`, and one that takes an invite is called `invite`.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel

from node.errors import denied
from node.home import Home


def path_fields(model: type[BaseModel]) -> list[str]:
    """List the fields that can hold a path, however deep in them."""
    return [name for name, field in model.model_fields.items() if _has_path(field.annotation)]


def require_no_path(fields: list[str], arguments: Mapping[str, Any]) -> None:
    """Refuse a path before it is read, since even to resolve one tells something of the machine."""
    if named := [name for name in fields if arguments.get(name) is not None]:
        raise denied(
            f"{named[0]} names a file on the node's machine, so it must be run there, by the owner and with no token."
        )


def require_listed(home: Home, text: str) -> None:
    """Refuse an invite whose URL the owner has not listed, since to take it lists that URL for the whole node."""
    from federation.core.invite import Invite
    from federation.service.config import NetworkFile

    invite = Invite.parse(text)
    if NetworkFile(home.path).read().peers.get(invite.domain) != invite.url:
        raise denied(f"First ask the home's owner to run `tidings peer add {invite.domain} {invite.url}`.")


def _has_path(annotation: Any) -> bool:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return bool(path_fields(annotation))
    return annotation is Path or any(map(_has_path, get_args(annotation)))
