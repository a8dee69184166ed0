"""A version as a commitment: only the words that it was made from, with its salt, give it again."""

from federation.core import cbor
from federation.core.ids import digest
from federation.core.parts import Facet
from federation.core.wire import Part


class Wording(Part):
    """All of a revision that is the same for every recipient."""

    type: str
    record_kind: str
    title: str
    body: str
    facets: dict[str, Facet]
    lifecycle: str | None
    sources: list[str]

    def version(self, salt: bytes) -> bytes:
        """Commit to the words. Without the salt, nobody can confirm a guess at them."""
        words = [self.type, self.record_kind, self.title, self.body, self.facets, self.lifecycle, self.sources]
        return digest(cbor.encode(["tidings/1 version", salt, *words]))

    def differs_from(self, other: "Wording") -> bool:
        """Say whether the two cannot be one version. Whoever passes on an unbound revision leaves its sources out."""
        ours, theirs = (cbor.encode(each.model_dump(exclude={"sources"})) for each in (self, other))
        return ours != theirs
