"""The operations that a node does: `reader`, on a real workspace in a temporary folder, and `chain`."""

import re
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from federation.core import cose
from federation.core.errors import TidingsError
from federation.core.ids import cid
from federation.core.units import Disposition, judge_unit
from federation.service.transactions import Connection
from node import Workspace
from node.access import members
from node.access.contacts import Sender
from node.access.members import Member
from node.chain import chain_file
from node.home import Home
from node.mail import correspondents
from node.mail.inbound.hold import OpenedUnit
from node.mail.inbound.ingest import Intake
from node.mail.provenance import Provenance
from node.mail.standing import last_word
from node.records.reader import whole_reader
from node.store.events import Origin
from node.workspace.opening import open_workspace
from tidings.conformance.given import Given, Json, dated


def chain(given: Given) -> Json:
    try:
        audit = chain_file.check(given["chain"].encode())
    except TidingsError as error:
        named = re.search(r"bafyrei[a-z2-7]{52}", error.message)
        return {"holds": False, "record": named and named[0]}
    return {"holds": True, "record": audit.lines[0].id}


def reader(given: Given) -> Json:
    """Take the steps as a workspace's only member. The units were judged for the vector's `receiver`, not for them."""
    steps = list(map(Given, given["steps"]))
    with TemporaryDirectory() as folder, Workspace(home := Path(folder, "home")) as workspace:
        with dated(steps[0]["now"]):
            workspace.call("init", name="reader")
            workspace.call("allow", who="a.example")
        with closing(open_workspace(Home(home))) as db:
            member = members.owner(db)
            for step in steps:
                with dated(step["now"]):
                    if "rely" in step.fields:
                        workspace.call("new", kind="note", title="It relies", relies_on=[cid(step.data("rely"))])
                    else:
                        _take(db, member, step, given.data("receiver"))
            names = [cose.parse("unit", step.data()).name for step in steps if "data" in step.fields]
            return {"answers": _answers(db, names), "marks": _marks(db), "standing": _standing(db, member, given)}


def _take(db: Connection, member: Member, step: Given, receiver: bytes) -> None:
    identity, signed = step.identity("sender"), cose.parse("unit", step.data())
    origin, sender = Origin.of_node(member.principal), Sender(identity.principal, identity.address, identity.home)
    with db.transaction():
        correspondents.heed(db, origin, identity)
        intake = Intake(db, origin, member, sender)
        try:
            unit = judge_unit(signed, identity.history.current.key("signing"), identity.history, receiver, ())
        except TidingsError as fault:
            intake.turn_away(signed.name, fault.code)
        else:
            intake.offer(OpenedUnit(signed, unit.content, Provenance.of(identity), sender.address), bytes(32))
        intake.answer()
        correspondents.note(db, member.principal, identity, origin.time)


def _answers(db: Connection, names: list[bytes]) -> list[str]:
    queued = db.rows("SELECT payload FROM deliveries WHERE kind = 'disposition' ORDER BY id")
    said = {each.unit: each.code or each.admission for (data,) in queued for each in Disposition.decode(data).outcomes}
    return [said[name] for name in names]


def _marks(db: Connection) -> list[bytes]:
    sql = "SELECT DISTINCT cause FROM risks JOIN records USING (num) WHERE closed IS NULL AND NOT external ORDER BY 1"
    return [cause for (cause,) in db.rows(sql)]


def _standing(db: Connection, member: Member, given: Given) -> Json | None:
    if (record := (records := whole_reader(db)).by_id(given.data("record"))) is None:
        return None
    word = last_word.of(records, record, member.principal)
    is_disputed = last_word.currency(records, record)["state_disputed"]
    return {
        "statement": word.name,
        "disputed": is_disputed,
        "version": record.said_version or record.version,
        "state": record.state,
    }
