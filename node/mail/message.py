"""The one model of a message on its way out: it is what a person approves, what is stored meanwhile, and what is sent.

To give messages a new field, add it to `MessageContent` and to the wire's `Message`. Sending, approving, comparing
under a key and showing all take their fields from here.
"""

import os
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from federation.core import cbor
from federation.core.parts import Attachment, Boundary
from federation.core.units import Expectation, Message
from federation.files import Stored


class Pinned(Stored):
    """One revision of a record. It has none of its words, so that erasing the record leaves none here."""

    id: bytes
    version: bytes


class Attached(Stored):
    upload: bytes
    manifest: bytes
    """The `Attachment`, encoded."""

    @property
    def attachment(self) -> Attachment:
        return Attachment.model_validate(cbor.decode(self.manifest))


class MessageContent(BaseModel):
    """What reaches the recipient just as it was written."""

    model_config = ConfigDict(defer_build=True)

    subject: str | None = None
    """With none there is no message, and only records are shared."""
    body: str = ""
    expect: Expectation | None = None


_CONTENT = tuple(MessageContent.model_fields)


def content_of(message: MessageContent | Message) -> dict[str, Any]:
    return {name: getattr(message, name) for name in _CONTENT}


class Sending(MessageContent):
    """That, with to whom and how it goes."""

    to: list[str]
    expect: Expectation = "none"
    need: int | None = None
    separately: bool = False
    judges: list[str] = []
    follow: bool = False


class Outgoing(Sending, Stored):
    """That, with exactly which records and files it names. Nothing is left to work out."""

    reply_to: bytes | None = None
    supersedes: bytes | None = None
    folder: bytes | None = None
    shares: list[Pinned] = []
    boundary: Boundary | None = None
    relies_on: list[Pinned] = []
    attached: list[Attached] = []
    again: bool = False
    key: str | None = None
    reason: str | None = None
    run: str | None = None


class PausedSend(Stored):
    salt: bytes = Field(default_factory=lambda: os.urandom(16))
    messages: list[Outgoing]
    desk: bytes | None = None
    """In whose name it leaves, if not in that of the agent's member."""
    is_edit: bool = False
    """An agent edited what its member shares, so it leaves under the member's rights and not the agent's."""
    follower: bytes | None = None
    """To whom, whoever holds their address by then."""
