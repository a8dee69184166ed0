"""The `directory` and `relay` operations: this implementation's daemons, in a temporary folder and with no listener."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from directory import histories, name_bindings, transparency_log
from directory.daemon import Directory
from directory.notary import Notary
from directory.settings import DirectorySettings
from federation.client.network import Network
from federation.core import cose
from federation.core.attestation import Attestation
from federation.core.checkpoints import Checkpoint
from federation.core.entries import Link
from federation.core.frames import Call, Greeting
from federation.core.ids import digest
from federation.core.keys import PrivateKey
from federation.core.receipts import Receipt
from federation.core.requests import Attested, Collected, Logged, LogPage, Result, Results, TenureShown, UploadProgress
from federation.core.wire import Wire
from federation.core.workspaces import Tenure
from federation.keyring import Keyring
from federation.service.serving import CLIENT, Requester
from federation.service.sql import once
from federation.service.sqlite_store import Sqlite
from relay import mailboxes
from relay.attaching import AttachedMailboxes
from relay.daemon import Relay
from relay.settings import RelaySettings
from tidings.conformance.given import Given, Json, dated
from tidings.conformance.scripted_network import Scripted

_UNLIMITED = DirectorySettings(appends_per_second=1000)


def directory(given: Given) -> Json:
    return _last_outcome(given, _empty_directory)


def relay(given: Given) -> Json:
    return _last_outcome(given, _empty_relay)


def _empty_directory(folder: Path, given: Given) -> Directory:
    descriptor, keys = given.descriptor(), Keyring(folder / "keys.json", "attestation")
    keys.save([PrivateKey("attestation", given.data("seed"))])
    with once(store := Sqlite(folder / "directory.db", histories.SCHEMA)) as db:
        transparency_log.begin(db, descriptor.domain, descriptor.fields.generation)
        for invite in map(Given, given["invites"]):
            made = name_bindings.invite(db, invite["name"], invite["expires"])
            sql = "UPDATE invites SET secret_hash = ? WHERE secret_hash = ?"
            db.execute(sql, (digest(invite.data("secret")), digest(made)))
    notary = Notary(keys, lambda: descriptor, list, _UNLIMITED.fresh_seconds)
    return Directory(store, notary, _UNLIMITED, Keyring(folder / "witness.json", "attestation"), Network)


def _empty_relay(folder: Path, given: Given) -> Relay:
    key, store = PrivateKey.generate("receipt"), Sqlite(folder / "relay.db", mailboxes.SCHEMA)
    CLIENT.set(Requester("", 0, ""))
    return Relay(given["domain"], store, lambda _: key, RelaySettings(lease_seconds=given["lease"]), Network)


def _last_outcome(given: Given, start: Callable[[Path, Given], Directory | Relay]) -> Json:
    """Answer each request in turn, as a daemon that starts empty, and give what the last answer says."""

    connection: AttachedMailboxes | None = None

    def answer(step: Given) -> Json:
        nonlocal connection
        if isinstance(daemon, Relay):
            daemon._resolver.domains.http = Scripted(step.fields.get("served", given["served"]))
        with dated(given["now"] + step.fields.get("after", 0)):
            if isinstance(daemon, Relay) and step["operation"] == "connect":
                (connection := daemon._connected()).greeting = Greeting.decode(step.data())
                return {}
            if connection and step["operation"] == "call":
                return _said(loop.run(connection.answer(Call.decode(step.data()), _unheard)))
            return _said(loop.run(getattr(daemon, step["operation"])(step.data())))

    async def started() -> Directory | Relay:
        return start(Path(folder), given)

    with dated(given["now"]), TemporaryDirectory() as folder, asyncio.Runner() as loop:
        daemon = loop.run(started())
        try:
            return given.last_outcome(answer)
        finally:
            loop.run(daemon.close())


async def _unheard(_: bytes) -> None:
    """A step has one outcome, which is its last answer."""


def _said(answer: Wire) -> Json:
    said: Json = {}
    if isinstance(answer, Logged):
        prefixes = sorted({each.size for each in answer.prefixes})
        said = {"size": Checkpoint.parse(answer.checkpoint).size, "prefixes": prefixes}
    match answer:
        case LogPage():
            said["leaves"] = answer.leaves
        case Attested():
            attested = Attestation.peek(answer.attestation)
            said |= {"head": attested.head, "name": attested.name, "entries": len(answer.entries)}
            said["stamp"] = _stamp(Link.parse(answer.entries[-1])) if answer.entries else None
        case TenureShown():
            tenure = Tenure.decode(cose.parse("tenure", answer.tenure).payload)
            said = {"head": tenure.head, "succession": answer.succession}
        case Collected():
            said = {
                "envelopes": [each.envelope for each in answer.envelopes],
                "empty": answer.empty,
                "turn": answer.turn,
            }
            if piece := answer.piece:
                said["piece"] = {"envelope": piece.envelope, "offset": piece.offset, "data": piece.data}
        case UploadProgress():
            said = {"results": list(map(_result, answer.results))} if answer.results else {"have": answer.have}
        case Results():
            said = {"results": list(map(_result, answer.results))}
    return said


def _stamp(link: Link) -> Json | None:
    if not (stamp := link.stamp):
        return None
    return {"by": stamp.signer.domain, "time": stamp.time, "overrides": stamp.overrides and stamp.overrides.domain}


def _result(result: Result) -> Json:
    if result.receipt:
        receipt = Receipt.decode(cose.parse("receipt", result.receipt).payload)
        return receipt.model_dump(include={"state", "time", "code"}, exclude_none=True)
    return {"problem": result.problem.code} if result.problem else {}
