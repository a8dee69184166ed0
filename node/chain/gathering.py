"""Gathers the chain behind one record, with all that shows who said it, for `chain_file` to write."""

from federation import clock
from federation.core import cose
from federation.core.ids import cid
from federation.core.principal import Principal
from federation.service.sql import rows
from node.access import member_states, members
from node.chain import chain_file, walks
from node.chain.chain_file import Approved, ChainLine, ChainLink, ChainRevision, Relayed, SignedUnit
from node.errors import invalid
from node.fields import moment
from node.mail.mail_events import MessageSent, Received, Shared
from node.mail.provenance import Provenance
from node.records import timeline
from node.records.reader import Reader
from node.records.record import Record
from node.reliance.references import Ref
from node.store import contents, events

RECORDS = 1000


def gather(reader: Reader, first: Record, me: Principal) -> tuple[str, int]:
    """The file's text, and how many records it has."""
    walk = walks.behind(reader, first, RECORDS)
    if walk.more:
        raise invalid(f"A chain has at most {RECORDS:,} records. Use `tidings export`.")
    edges: dict[int, list[ChainLink]] = {}
    versions = {each.record.id: {each.record.version} for each in walk.reached}
    for source, link in walk.links:
        sealed = [version for *key, version in reader.reliances(source) if key == [link.relation, link.other.id]]
        versions[link.other.id].update(sealed)
        edges.setdefault(source.num, []).extend(
            ChainLink(relation=link.relation, target=cid(link.other.id), version=each and cid(each))
            for each in list[bytes | None](sealed) or [None]
        )
    lines = [
        _line(reader, each.record, versions[each.record.id], edges.get(each.record.num, [])) for each in walk.reached
    ]
    attestation = member_states.of(reader.db, me.id).attestation
    return chain_file.write(lines, me, attestation, _descriptor(reader, me.history.home), clock.now()), len(lines)


def _line(reader: Reader, record: Record, versions: set[bytes], edges: list[ChainLink]) -> ChainLine:
    db, revisions = reader.db, []
    seqs = (seq for version in versions for seq in timeline.seq_of_version(reader, record, version, version))
    for revision in filter(None, (reader.as_of(seq).by_num(record.num) for seq in sorted(seqs))):
        said = reader.said(revision)
        revisions.append(
            ChainRevision(
                version=cid(revision.version),
                title=said.title,
                body=said.body,
                facets=said.facets,
                lifecycle=revision.lifecycle,
                sources=[each for each in said.sources if record.external or Ref.parse(each).boundary != "private"],
            )
        )
    happened = timeline.of_record(reader, record)[::-1]
    arrivals = "SELECT seq FROM signed WHERE num = ?1 UNION SELECT num FROM records WHERE num = ?1 AND external"
    return ChainLine(
        id=cid(record.id),
        kind=record.kind,
        by=record.author_address or members.by_principal(db, record.author).address or record.author_name
        if not record.external
        else record.author_address,
        author=cid(record.author),
        agent=record.agent,
        external=record.external,
        written=moment(record.time),
        freshness=record.freshness,
        at_risk=record.at_risk,
        suspect=record.suspect,
        erased=record.status == "erased",
        revisions=revisions,
        links=edges,
        aliases=[cid(alias) for (alias,) in rows(db, "SELECT alias FROM aliases WHERE id = ?", (record.id,))],
        reaffirmed=[
            f"{moment(each.time)} {each.agent or each.actor}: {each.reason}"
            for each in happened
            if each.action == "reaffirmed"
        ],
        units=[]
        if record.status == "erased"
        else [_proof(reader, seq) for (seq,) in rows(db, arrivals, (record.num,))],
        receipts=_receipts(reader, record),
        approvals=[
            found for each in happened if each.action in ("sent", "shared") and (found := _approved(reader, each))
        ],
    )


def _proof(reader: Reader, seq: int) -> SignedUnit:
    event = events.read(reader.db, seq, Received)
    signed = cose.Signed("unit", event.kid, contents.get(reader.db, event.content), event.signature)
    provenance = Provenance.fetch(reader.db, event.provenance)
    return SignedUnit(
        signed=signed.encode(),
        attestation=provenance.attestation,
        descriptor=provenance.descriptor,
        history=provenance.history,
    )


def _receipts(reader: Reader, record: Record) -> list[Relayed]:
    """Of a message. To whom else a record was given is no part of the chain behind another."""
    sql = (
        "SELECT address, admission, relay, receipt FROM deliveries JOIN envelopes ON name = envelope "
        "WHERE unit = ? AND kind = 'message'"
    )
    found = rows(reader.db, sql, (record.content,))
    return [
        Relayed(to=to, admission=admission, receipt=receipt, descriptor=descriptor)
        for to, admission, relay, receipt in found
        if (descriptor := _descriptor(reader, relay))
    ]


def _approved(reader: Reader, happening: timeline.Happening) -> Approved | None:
    db, seq = reader.db, happening.seq
    approval = (
        events.read(db, seq, MessageSent).approval
        if happening.action == "sent"
        else events.read(db, seq, Shared).approval
    )
    return (
        Approved(id=cid(approval), agent=happening.agent, by=happening.actor, time=moment(happening.time))
        if approval
        else None
    )


def _descriptor(reader: Reader, domain: str | None) -> bytes | None:
    data: bytes | None = reader.db.execute("SELECT data FROM pinned_descriptors WHERE domain = ?", (domain,)).get
    return data
