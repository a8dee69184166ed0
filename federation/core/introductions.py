"""Discovery and a lookup in one round trip. A reader sends an opening, and a directory answers with an introduction.

Nothing here is trusted: the descriptor and the answer are judged exactly as if each had been fetched by itself.
"""

from federation.core.descriptor import TrustedDescriptor
from federation.core.errors import Code, TidingsError, any_fault
from federation.core.requests import Problem
from federation.core.wire import Url, Wire

HEADER = "Tidings-Opening"
"""It has an encoded `Opening`, in hex."""


class Opening(Wire):
    """Asks for the descriptor at once, and for a lookup's answer with it. It goes with a request of discovery."""

    directory: Url
    """The URL at which the reader hopes that the directory is."""
    lookup: bytes | None = None


class Introduction(Wire):
    """A domain's descriptor, with what its directory says to an opening's lookup."""

    descriptor: bytes
    opening: bytes
    answer: bytes | None = None
    problem: Problem | None = None

    def reply_to(self, sent: Opening, descriptor: TrustedDescriptor) -> bytes | Problem | None:
        """Give the directory's answer or refusal, or None if it must still be asked. `descriptor` is ours, judged.

        A refusal is not signed, and an answer may be a replay. So neither counts if it came from another server than
        the directory, such as the domain's web site, or if a cache has kept it from another request.
        """
        if descriptor.fields.directory != sent.directory or self.opening != sent.encode():
            return None
        return self.problem or self.answer


def read_introduction(data: bytes) -> Introduction | None:
    """Read what was served for an opening. None if it is the plain file: neither JSON nor COSE starts as a map does."""
    if not b"\xa0" <= data[:1] <= b"\xbf":
        return None
    with any_fault(Code.RESPONSE_INVALID, "The introduction is faulty"):
        return Introduction.decode(data)


def read_opening(text: str | None) -> Opening | None:
    """Read the header. A faulty one is passed over, as it would be by a server that knows nothing of openings."""
    try:
        return Opening.decode(bytes.fromhex(text)) if text else None
    except (ValueError, TidingsError):
        return None
