"""Publishing a new descriptor: for a new URL or relay, for new keys, or for a log that starts afresh.

Such a change touches several files and a database, so it is first written whole to `pending.json`. If the command is
then interrupted, the next one finishes it. Only a new log can undo it: if that was not begun, the change is dropped.
New keys are saved beside the old before that, and the old are destroyed last, so the descriptor's keys are always held.
"""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

from directory import dating, name_bindings, transparency_log
from federation import clock
from federation.core import cose, limits
from federation.core.descriptor import Descriptor, DomainKey, Handover, judge_descriptor
from federation.core.errors import TidingsError
from federation.core.keys import PrivateKey
from federation.files import SecretFile, write_file
from federation.keyring import Keyring
from federation.service.config import locked
from federation.service.running import run
from federation.service.sql import once
from federation.service.sql_pins import Passing, SqlPins
from relay import mailboxes
from tidings.domain.folder import DomainFolder

_RECEIPTS_ASKED_FOR = limits.ENVELOPE_LIFETIME + mailboxes.KEPT_AFTER_EXPIRY + limits.DAY


class _PendingChange(SecretFile):
    KIND = "domain change"
    descriptor: bytes = b""
    settings: dict[str, Any] = {}
    """What changes in `domain.toml`."""
    rotates: bool = False
    lost: bool = False


def publish(folder: DomainFolder, url: str | None, relay_url: str | None, relay_domain: str | None) -> None:
    config = folder.config()
    settings: dict[str, Any] = {"url": url} if url else {}
    if relay_url or relay_domain:
        settings |= {"relay_url": relay_url, "relay_domain": None if relay_domain == config.domain else relay_domain}
    with locked(folder.pending):
        _finish(folder)
        descriptor = folder.successor(**folder.config().but(**settings).published)
        _commit(folder, descriptor, folder.authority(), _PendingChange(settings=settings))


def publish_witness(folder: DomainFolder, witness: str, *, is_listed: bool) -> None:
    """Add a domain to the witnesses in the descriptor, or take it out."""
    with locked(folder.pending):
        _finish(folder)
        listed = [each for each in folder.descriptor().fields.witnesses or () if each != witness]
        descriptor = folder.successor(witnesses=[*listed, witness] if is_listed else listed or None)
        _commit(folder, descriptor, folder.authority(), _PendingChange())


def rotate(folder: DomainFolder, what: Collection[str], *, revoke: bool, lost: bool) -> None:
    """Replace keys, or the log. `revoke` disowns all that the old keys signed. With `lost` there is no handover."""
    folder.config()  # it refuses a folder that has no domain
    with locked(folder.pending):
        _finish(folder)
        before, (earliest, now) = folder.descriptor(), _dates(folder)
        authority = _add(folder.keys["authority"]) if lost else folder.authority()
        listed, handovers = before.fields.keys, [] if lost else before.fields.handovers
        if "authority" in what and not lost:
            previous, authority = authority, _add(folder.keys["authority"])
            handover = Handover(domain=before.domain, previous=previous.public, next=authority.public)
            handovers = [*handovers, cose.sign("handover", handover.encode(), previous)]
        for ring in (folder.keys["attestation"], folder.keys["receipt"]):
            if ring.purpose in what:
                listed = _replace(listed, _add(ring), earliest, now, revoke=revoke)
        descriptor = folder.successor(authority=authority.public, handovers=handovers, keys=listed)
        if "witness" in what or ("log" in what and _may_have_forgotten_trees(folder)):
            descriptor = descriptor.model_copy(update={"witness_key": _add(folder.witness_keys).public.key})
        if "log" in what:
            descriptor = descriptor.model_copy(update={"generation": descriptor.serial})
        _commit(folder, descriptor, authority, _PendingChange(rotates=True, lost=lost))


def finish_interrupted(folder: DomainFolder) -> None:
    with locked(folder.pending):
        _finish(folder)


def _may_have_forgotten_trees(folder: DomainFolder) -> bool:
    """Say whether the domain is a witness whose database was promoted. Its key must not cosign a second view."""
    if folder.descriptor().fields.witness_key is None:
        return False
    with folder.directory() as db:
        return folder.continuity().is_promoted(db)


def _commit(folder: DomainFolder, descriptor: Descriptor, authority: PrivateKey, change: _PendingChange) -> None:
    change.descriptor = cose.sign("descriptor", descriptor.encode(), authority)
    judge_descriptor(change.descriptor, descriptor.domain)  # one that is unsound could never be finished
    try:
        change.save(folder.pending)
        if descriptor.generation != folder.descriptor().fields.generation:
            with folder.directory() as db:
                transparency_log.begin(db, descriptor.domain, descriptor.generation)
                name_bindings.await_lost(db, clock.now())
                folder.continuity().trust_server(db)
        _finish(folder)
    except KeyboardInterrupt:
        _finish(folder)
        raise


def _finish(folder: DomainFolder) -> None:
    """Carry out the pending change, if there is one. Each step can be repeated."""
    if not folder.pending.exists():
        return
    change, before = _PendingChange.load(folder.pending), folder.descriptor()
    descriptor = judge_descriptor(change.descriptor, before.domain)
    is_due = descriptor.fields.serial >= before.fields.serial  # or a restore has overtaken it
    if is_due and descriptor.fields.generation != before.fields.generation:
        with folder.directory() as db:
            is_due = db.execute("SELECT generation FROM log").get == descriptor.fields.generation
    if is_due:
        if change.lost and before.authority != descriptor.authority:
            # The directory accepts its members' change to the new key under this, which has the key that they know.
            write_file(folder.former / f"{before.authority.hex()}.cose", before.data, mode=0o644)
        folder.install(descriptor)
        folder.revise(**change.settings)
        if change.lost:
            run(SqlPins(Passing(folder.store("relay"))).pin_descriptor(descriptor))
        if change.rotates:
            _destroy_spent(folder, _dates(folder)[1])
    folder.pending.unlink()


def _dates(folder: DomainFolder) -> tuple[int, int]:
    """Give the earliest that the date can be, and the likeliest. A key can be replaced while the database is down."""
    with suppress(TidingsError), once(folder.store("directory"), writing=False) as db:
        return dating.trusted_dates(db)
    return clock.now(), clock.now()


def _add(ring: Keyring) -> PrivateKey:
    key = PrivateKey.generate(ring.purpose)
    ring.save([*(ring.held() if ring.path.exists() else ()), key])
    return key


def _replace(listed: list[DomainKey], new: PrivateKey, earliest: int, now: int, *, revoke: bool) -> list[DomainKey]:
    def ended(each: DomainKey) -> DomainKey:
        return each.model_copy(update={"not_after": each.not_after or now, "revoked": each.revoked or revoke})

    # It is good for as far back as a receipt can be asked for, so that it can sign in a lost or revoked key's place.
    start = earliest - (_RECEIPTS_ASKED_FOR if new.purpose == "receipt" else limits.DAY)
    earlier = [ended(each) if each.key.purpose == new.purpose else each for each in listed]
    return [*earlier, DomainKey(key=new.public, not_before=start, revoked=False)]


def _destroy_spent(folder: DomainFolder, now: int) -> None:
    listed = folder.descriptor().fields.keys
    if folder.keys["authority"].path.exists():
        folder.keys["authority"].save([folder.authority()])
    cosigning = folder.descriptor().fields.witness_key
    if folder.witness_keys.path.exists():
        folder.witness_keys.save([key for key in folder.witness_keys.held() if key.public.key == cosigning])
    former = {key.kid for each in folder.former_descriptors() for key in each.keys_for("attestation", now)}
    for ring, needed_for in ((folder.keys["attestation"], 0), (folder.keys["receipt"], _RECEIPTS_ASKED_FOR)):
        needed = {
            each.key.kid
            for each in listed
            if not each.revoked
            and (each.not_after is None or each.not_after + needed_for > now or each.key.kid in former)
        }
        if ring.path.exists():
            ring.save([key for key in ring.held() if key.kid in needed])
