"""Replacing a domain's keys, and starting its log afresh.

New keys are saved beside the old, then the descriptor is published, and then the old are destroyed. So at any point
the folder has the keys that its descriptor names, and an interrupted run is simply run again.
"""

from collections.abc import Collection

from directory import transparency_log
from federation import clock
from federation.core import cose, limits
from federation.core.descriptor import DomainKey, Handover, TrustedDescriptor
from federation.core.keys import PrivateKey
from federation.files import write_file
from federation.keyring import Keyring
from federation.service.running import run
from federation.service.sql_pins import Passing, SqlPins
from relay import mailboxes
from tidings.domain.folder import DomainFolder

_RECEIPTS_ASKED_FOR = limits.ENVELOPE_LIFETIME + mailboxes.KEPT_AFTER_EXPIRY + limits.DAY


def rotate(folder: DomainFolder, what: Collection[str], *, revoke: bool, lost: bool) -> None:
    """`revoke` disowns all that the replaced keys signed. `lost` makes an authority key with no handover."""
    before, now = folder.descriptor(), clock.now()
    authority = _add(folder.keys["authority"]) if lost else folder.authority()
    listed, handovers = before.fields.keys, [] if lost else before.fields.handovers
    if "authority" in what and not lost:
        previous, authority = authority, _add(folder.keys["authority"])
        handover = Handover(domain=before.domain, previous=previous.public, next=authority.public)
        handovers = [*handovers, cose.sign("handover", handover.encode(), previous)]
    for ring in (folder.keys["attestation"], folder.keys["receipt"]):
        if ring.purpose in what:
            listed = _replace(listed, _add(ring), now, revoke=revoke)
    descriptor = folder.successor(authority=authority.public, handovers=handovers, keys=listed)
    if "log" in what:
        descriptor = descriptor.model_copy(update={"generation": descriptor.serial})
        with folder.directory() as db:
            transparency_log.begin(db, before.domain, descriptor.generation)
    if lost:
        # The directory accepts its members' change to the new key under this, which has the key that they know.
        write_file(folder.former / f"{before.authority.hex()}.cose", before.data, mode=0o644)
    folder.sign(descriptor, authority)
    if lost:
        pin_at_relay(folder, folder.descriptor())
    folder.keys["authority"].save([authority])
    _destroy_spent(folder, now)


def pin_at_relay(folder: DomainFolder, descriptor: TrustedDescriptor) -> None:
    run(SqlPins(Passing(folder.store("relay"))).pin_descriptor(descriptor))


def _add(ring: Keyring) -> PrivateKey:
    key = PrivateKey.generate(ring.purpose)
    ring.save([*(ring.held() if ring.path.exists() else ()), key])
    return key


def _replace(listed: list[DomainKey], new: PrivateKey, now: int, *, revoke: bool) -> list[DomainKey]:
    def ended(each: DomainKey) -> DomainKey:
        return each.model_copy(update={"not_after": each.not_after or now, "revoked": each.revoked or revoke})

    # It is good for as far back as a receipt can be asked for, so that it can sign in a lost or revoked key's place.
    start = now - (_RECEIPTS_ASKED_FOR if new.purpose == "receipt" else limits.DAY)
    earlier = [ended(each) if each.key.purpose == new.purpose else each for each in listed]
    return [*earlier, DomainKey(key=new.public, not_before=start, revoked=False)]


def _destroy_spent(folder: DomainFolder, now: int) -> None:
    listed = folder.descriptor().fields.keys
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
