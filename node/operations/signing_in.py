"""One-use links to a running node's pages. A link's file has the caller's token, sealed under the link itself."""

import os
from contextlib import suppress

from nacl.exceptions import CryptoError
from nacl.secret import Aead
from pydantic import Field

from federation import clock
from federation.core import cbor
from federation.core.errors import TidingsError
from federation.core.ids import digest
from federation.files import write_file
from node.errors import NodeCode
from node.fields import Moment, Nothing, Output
from node.home import Home
from node.operations.context import Context
from node.operations.registry import operation

LINK_SECONDS = 3600


class SignInLink(Output):
    url: str = Field(description="Whoever opens it first is signed in as you.")
    expires: Moment


@operation("web", "person-only")
def web(context: Context, request: Nothing) -> SignInLink:
    """Make a link that signs you in to the running node's pages. It works once, within an hour."""
    home, name = context.home, context.caller.name
    if not (home.node_lock.is_held() and home.pages.exists()):
        raise TidingsError(
            NodeCode.NOT_SERVING,
            f"No node serves {name}'s pages. Start one with `tidings node serve --listen 127.0.0.1:7100`.",
        )
    home.links.mkdir(mode=0o700, exist_ok=True)
    for path in home.links.iterdir():
        with suppress(FileNotFoundError):
            if path.stat().st_mtime < clock.now() - LINK_SECONDS:
                path.unlink()
    secret, expires = os.urandom(Aead.KEY_SIZE), clock.now() + LINK_SECONDS
    write_file(home.links / digest(secret).hex(), Aead(secret).encrypt(cbor.encode([context.token, expires])))
    return SignInLink(url=f"{home.pages.read_text(encoding='utf-8')}/sign-in?link={secret.hex()}", expires=expires)


def sign_owner_out(home: Home) -> None:
    """End every unused link, and the owner's sign-ins, which have no token that could be revoked."""
    for path in home.links.glob("*"):
        path.unlink(missing_ok=True)
    home.sign_outs.parent.mkdir(mode=0o700, exist_ok=True)
    write_file(home.sign_outs, os.urandom(16))


def last_sign_out(home: Home) -> bytes:
    """Return a mark of the owner's last sign-out. A sign-in of theirs holds only while this stays the same."""
    try:
        return home.sign_outs.read_bytes()
    except FileNotFoundError:
        return b""


def redeem(home: Home, link: str) -> str | None:
    """Use a link up. Return the token of whoever made it, or None for the home's owner."""
    with suppress(OSError, ValueError, CryptoError):
        secret = bytes.fromhex(link)
        path = home.links / digest(secret).hex()
        sealed = path.read_bytes()
        path.unlink()  # of two who race, one fails here
        token, expires = cbor.decode(Aead(secret).decrypt(sealed))
        if 0 < expires - clock.now() <= LINK_SECONDS + 1:  # or it was made by a fast clock
            return None if token is None else str(token)
    raise TidingsError(NodeCode.TOKEN_ENDED, "That link has been used, or is too old. Run `tidings web` for another.")
