"""A peer who has only the library, and makes units by hand."""

import os

from federation import Disposition
from federation.core.ids import cid_range, digest
from federation.core.parts import Reference, Standing
from federation.core.units import Correction, Revision

V1, V2 = b"1" * 32, b"2" * 32


def raw(id_):
    return cid_range(id_)[0]


class Outsider:
    def __init__(self, client, person, identity):
        self.client, self.person, self.identity, self.counter = client, person, identity, 0

    def unit(self, model, **fields):
        self.counter += 1
        order = {"order": [0, 0, self.counter]} if "order" in model.model_fields else {}
        return model(**self.client._addressed(self.identity) | order | fields)

    def record(self, version=V1, **fields):
        shape = {"type": "Document", "record_kind": "note", "boundary": "shareable", "written": 0, "revised": 0}
        said = {"title": "T", "body": "", "facets": {}, "standing": Standing(version=version, basis=version)}
        return self.unit(Revision, **{"record_salt": os.urandom(16), **shape, **said, **fields})

    def correction(self, id_, **standing):
        return self.unit(Correction, record=id_, standing=Standing(**{"version": V1, "basis": V1, **standing}))

    def reference(self, id_, version=V1):
        me = self.client.account.principal.id
        return Reference(record=id_, version=version, authority=me, observed=0, role="decision", boundary="shareable")

    async def say(self, *units):
        """Each in an envelope of its own. It returns the last answer to each."""
        for unit in units:
            await self.client.submit(self.client.seal([unit], self.identity), self.identity)
        await self.person.sync_in_thread()
        answers = {
            each.unit: (each.admission, each.code)
            for unit in await self.hear()
            if isinstance(unit, Disposition)
            for each in unit.outcomes
        }
        return [answers.get(digest(unit.encode())) for unit in units]

    async def hear(self):
        heard = []
        for leased in await self.client.collect():
            heard += [mail.content for mail in await self.client.open(leased)]
            await self.client.acknowledge(leased)
        return heard
