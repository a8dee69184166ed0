"""Lists of records. None is ranked by a score, since scores would depend on records that the caller cannot see."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from pydantic import Field

from federation.core.parts import Facet
from node.access.folder_policies import TOP
from node.fields import Input, Name, Text, Word
from node.records import lines
from node.records.items import Facets, LifecycleName, TypeName
from node.records.projection import facet_texts
from node.records.reader import COLUMNS, OF_KIND, REVISION, STANDS, Reader, visible
from node.records.record import Record
from node.records.vocabulary import UNFINISHED, Lifecycle, Status, Type
from node.reliance.risks import AT_RISK
from node.search import index


class Filters(Input):
    type: TypeName | None = None
    kind: Word | None = None
    lifecycle: LifecycleName | None = None
    owner: Name | None = None
    folder: Text | None = Field(default=None, description="Its id or path, or / for the top.")
    facets: Facets = {}
    linked_to: Text | None = Field(default=None, description="Only those with a link to that record.")
    relation: Word | None = Field(default=None, description="Only by a link of this kind.")
    at_risk: bool = Field(default=False, description="Only those that are at risk.")
    archived: bool = Field(default=False, description="Archived records too.")


@dataclass(frozen=True)
class Filter:
    statuses: tuple[Status, ...]
    type: Type | None = None
    kind: str | None = None
    lifecycle: Lifecycle | None = None
    owner: str | None = None
    folder: int | None = None
    facets: Mapping[str, Facet] = field(default_factory=dict)
    linked_to: Record | None = None
    relation: str | None = None
    at_risk: bool = False
    unfinished: bool = False
    among: Literal["records", "sent", "own"] | None = None

    def sql(self) -> tuple[str, dict[str, object]]:
        clauses = [f"v.status IN ({', '.join(repr(each) for each in self.statuses)})"]
        values: dict[str, object] = {}
        for name in ("type", "kind", "lifecycle", "owner"):
            if (value := getattr(self, name)) is not None:
                clauses.append(f"v.{name} = :{name}")
                values[name] = value
        # The clauses on `r.num` let SQLite start from an index.
        if self.kind not in (None, "message"):
            clauses.append(OF_KIND)
        if self.owner is not None and not self.unfinished and self.kind in (None, "message"):
            clauses.append("r.num IN (SELECT num FROM revisions WHERE owner = :owner)")
        if self.folder == TOP:
            clauses.append("v.folder IS NULL AND v.type != 'Message' AND r.num NOT IN (SELECT num FROM anchors)")
        elif self.folder is not None:
            clauses.append("v.folder = :folder AND r.num IN (SELECT num FROM revisions WHERE folder = :folder)")
            values["folder"] = self.folder
        if self.among == "records":
            clauses.append("v.type != 'Message' AND r.num NOT IN (SELECT num FROM anchors)")
        elif self.among == "sent":
            clauses.append(
                "r.expect NOT NULL AND NOT r.external AND instr(:mine, hex(r.author)) "
                "AND NOT EXISTS (SELECT 1 FROM requests WHERE num = r.num AND lead != num)"
            )
        elif self.among == "own":
            clauses.append("NOT r.external")
        if self.unfinished:
            unfinished = f"SELECT num FROM revisions WHERE owner = :owner AND lifecycle IN {UNFINISHED}"
            clauses.append(f"r.num IN ({unfinished}) AND v.lifecycle IN {UNFINISHED}")
        if self.at_risk:
            clauses.append(f"r.num IN (SELECT num FROM risks WHERE {AT_RISK})")
        wanted = [(name, text) for name, value in self.facets.items() for text in facet_texts(value)]
        for number, (name, text) in enumerate(wanted):
            clauses.append(
                f"EXISTS (SELECT 1 FROM facets WHERE words = v.words AND name = :n{number} AND value = :v{number})"
            )
            values |= {f"n{number}": name, f"v{number}": text}
        link = f"{STANDS} AND relation = coalesce(:relation, relation)"
        if self.linked_to:
            clauses.append(
                f"r.num IN (SELECT source FROM links WHERE target_id = :other AND {link} "
                f"UNION SELECT target FROM links WHERE source = :other_num AND {link})"
            )
            values |= {"other": self.linked_to.id, "other_num": self.linked_to.num, "relation": self.relation}
        elif self.relation:
            ends = f"JOIN records AS t ON t.num = target WHERE source = r.num AND {visible('t')}"
            clauses.append(f"EXISTS (SELECT 1 FROM links {ends} AND {link} AND EXISTS {lines.revision('t')})")
            values["relation"] = self.relation
        return " AND ".join(clauses), values


def listing(reader: Reader, wanted: Filter, before: int, limit: int) -> list[Record]:
    """List the records that pass the filter, the newest first."""
    where, values = wanted.sql()
    where += " AND r.num < min(:before, :at + 1) ORDER BY r.num DESC LIMIT :limit"
    mine = " ".join(each.hex().upper() for each in reader.access.mailboxes)
    return reader.select(where, before=before, limit=limit, mine=mine, **values)


def search(reader: Reader, text: str, wanted: Filter, before: int, limit: int) -> list[Record]:
    """List those with every word of `text`, the last written first."""
    where, values = wanted.sql()
    found = reader.query(
        f"SELECT {COLUMNS} FROM search CROSS JOIN changes ON changes.seq = search.rowid "
        f"CROSS JOIN records AS r ON r.num = changes.num {REVISION} "
        f"WHERE search MATCH :query AND search.rowid < min(:before, :at + 1) "
        f"AND v.words = search.rowid AND {visible('r')} "
        f"AND {where} ORDER BY search.rowid DESC LIMIT :limit",
        query=index.query(text),
        before=before,
        limit=limit,
        **values,
    )
    return [reader.record(row) for row in found]


def filter_of(reader: Reader, request: Filters) -> Filter:
    return Filter(
        statuses=("live", "archived") if request.archived else ("live",),
        folder=reader.scope_of(request.folder) if request.folder else None,
        facets={name: value for name, value in request.facets.items() if value is not None},
        linked_to=reader.find(request.linked_to) if request.linked_to else None,
        **request.model_dump(include={"type", "kind", "lifecycle", "owner", "relation", "at_risk"}),
    )
