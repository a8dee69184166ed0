"""Compares the words in another holder's chain with those that are held here under the same versions."""

from typing import Self

from pydantic import Field, StrictStr, model_validator

from federation.core import cose
from federation.core.units import Revision, decode_unit
from node.chain import chain_file
from node.fields import Id, Input, LocalPath, Page
from node.mail.standing import two_texts
from node.records import versions
from node.records.call_context import CallContext
from node.records.items import Item


class CrossCheck(Input):
    file: LocalPath | None = Field(default=None, description="A chain from someone else's `export --chain`.")
    text: StrictStr | None = Field(
        default=None, max_length=2 * chain_file.FILE_BYTES, description="Or that file's text."
    )

    @model_validator(mode="after")
    def _one_or_the_other(self) -> Self:
        if (self.file is None) == (self.text is None):
            raise ValueError("give a file, or its text")
        return self


class Compared(Item):
    compared: Id = Field(description="A version that both hold.")
    same: bool = Field(description="If not, its sender signed both texts. Of a foreign one, an alarm has the proof.")


def compare(context: CallContext, request: CrossCheck) -> Page[Compared]:
    audit = chain_file.read(request.file) if request.file else chain_file.check((request.text or "").encode())
    found = dict[tuple[bytes, bytes], bool]()
    with context.changing():
        reader = context.reader()
        for theirs in (each for line in audit.lines for each in line.units):
            unit = decode_unit(cose.parse("unit", theirs.signed).payload)
            if not isinstance(unit, Revision) or not (record := reader.by_id(unit.id)) or record.status == "erased":
                continue
            if ours := reader.revision(record, version := unit.standing.version):
                if record.external:
                    differs = two_texts.expose(reader.db, context.member.principal, unit, theirs.signed, theirs.history)
                else:
                    differs = versions.wording(reader, ours).differs_from(unit.wording)
                found[record.id, version] = found.get((record.id, version), False) or differs
        records = {id_: reader.by_id(id_) for id_, _ in found}
    items = [
        Compared.of(record, compared=version, same=not differs)
        for (id_, version), differs in found.items()
        if (record := records[id_])
    ]
    return Page(items=items)
