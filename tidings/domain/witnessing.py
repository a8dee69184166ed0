"""What an operator does about witnesses: naming those of the domain's own log, and being one for other domains."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from copy import deepcopy
from typing import Any

from directory import cosigners, witnessed_logs
from directory.cosigners import Cosigner
from directory.cosigning import Cosigning
from directory.mirror import read_on
from directory.transparency_log import Log
from directory.witness import cosigning_key
from directory.witnessed_logs import Witnessed
from federation import clock
from federation.client.diagnosis import HERE, Step
from federation.client.domains import Domains
from federation.client.http import Http
from federation.client.pins import MemoryPins
from federation.core import limits, names
from federation.core.cosignatures import log_keys, witness_key
from federation.core.errors import Code, TidingsError
from federation.core.notes import VerifierKey
from federation.core.quorums import MAX_AGE, Witness, label, parse_witness
from federation.service.running import run
from federation.service.sql import once
from federation.service.sql_pins import Passing, SqlPins
from node.errors import NodeCode
from node.fields import moment
from tidings.domain import publishing
from tidings.domain.folder import DomainFolder


def add_witness(folder: DomainFolder, text: str, url: str | None) -> dict[str, Any]:
    """Name a witness, and try it. It stays named if it does not cosign, since its operator may not be ready yet."""
    witness, listed = parse_witness(text), [each.witness for each in _cosigners(folder)]
    if isinstance(witness, VerifierKey) != (url is not None):
        advice = "A domain is found as any other is: see `domain peer add`" if url else "Say with --url where it is"
        raise TidingsError(NodeCode.INPUT_INVALID, f"--url goes with a verifier key, and only with that. {advice}.")
    if witness == folder.descriptor().domain:
        raise TidingsError(NodeCode.INPUT_INVALID, "A domain cannot be its own witness.")
    if witness not in listed and len(listed) >= limits.WITNESSES:
        raise TidingsError(NodeCode.INPUT_INVALID, f"A log has at most {limits.WITNESSES} witnesses. Remove one first.")
    if isinstance(witness, VerifierKey):
        prefix = names.parse_url(url or "").removesuffix("/add-checkpoint")
        with folder.directory() as db:
            cosigners.add_outside(db, witness, prefix)
    elif witness not in listed:
        publishing.publish_witness(folder, witness, is_listed=True)
    [cosigner] = (each for each in _cosigners(folder) if each.witness == witness)
    [outcome] = run(_obtain(folder, [cosigner]))
    if isinstance(outcome, TidingsError):
        return _own_log(folder) | _described(cosigner) | {"problem": {"code": outcome.code, "message": outcome.message}}
    return _own_log(folder) | _described(outcome) | {"problem": None}


def remove_witness(folder: DomainFolder, text: str) -> dict[str, Any]:
    """Take a witness off the list. One that has a verifier key may be given by that key's name alone."""
    listed = [each.witness for each in _cosigners(folder)]
    witness = _named(text, listed)
    if isinstance(witness, str):
        publishing.publish_witness(folder, witness, is_listed=False)
    with folder.directory() as db:
        cosigners.forget(db, witness)
    return {"witness": str(witness)}


def witnesses(folder: DomainFolder) -> dict[str, Any]:
    return _own_log(folder) | {"items": [_described(each) for each in _cosigners(folder)], "next": None}


def start(folder: DomainFolder, domain: str, fingerprint: bytes | None) -> dict[str, Any]:
    """Become a domain's witness. Its descriptor is pinned now, while a person is there to compare the fingerprint."""
    if domain == folder.descriptor().domain:
        raise TidingsError(NodeCode.INPUT_INVALID, "A domain cannot be its own witness.")

    async def pin() -> bytes:
        domains = Domains(Http(folder.network), SqlPins(Passing(folder.store("directory"))))
        try:
            fetch = domains.introduce(domain, fingerprint) if fingerprint else domains.descriptor(domain)
            return (await fetch).authority
        finally:
            await domains.close()

    authority = run(pin())
    if folder.descriptor().fields.witness_key is None:
        publishing.rotate(folder, ["witness"], revoke=False, lost=False)
    with folder.directory() as db:
        witnessed_logs.start(db, domain)
    return _own_service(folder) | {"domain": domain, "authority": authority.hex()}


def stop(folder: DomainFolder, domain: str) -> dict[str, Any]:
    with folder.directory() as db:
        if not witnessed_logs.stop(db, domain):
            raise TidingsError(NodeCode.NOT_FOUND, f"{domain} is not witnessed here. See `domain witnessing list`.")
    return {"domain": domain}


def witnessed(folder: DomainFolder) -> dict[str, Any]:
    with once(folder.store("directory"), writing=False) as db:
        items = [
            {
                "domain": each.domain,
                "generation": each.generation,
                "leaves": each.tree and each.tree.size,
                "cosigned": _moment(each.time),
                "mirrored": each.mirrored.size,
                "recovered": witnessed_logs.count_recovered(db, each.domain),
            }
            for each in witnessed_logs.listing(db)
        ]
    return _own_service(folder) | {"items": items, "next": None}


async def examine(folder: DomainFolder) -> list[Step]:
    """Have each witness cosign now, and see that each witnessed domain shows the log that was cosigned here."""
    listed = _cosigners(folder)
    with once(folder.store("directory"), writing=False) as db:
        others = witnessed_logs.listing(db)
    steps = list(map(_step_of_witness, listed, await _obtain(folder, listed)))
    return steps + await asyncio.gather(*(_step_of_witnessed(folder, each) for each in others))


def _step_of_witness(cosigner: Cosigner, outcome: Cosigner | TidingsError) -> Step:
    name = label(cosigner.witness)
    if isinstance(outcome, TidingsError):
        is_ours = outcome.code in (Code.LOG_SPLIT, Code.LOG_ROLLBACK, Code.DOMAIN_UNLISTED, Code.ADDRESS_REFUSED)
        remedy = "Until that is mended, mail waits at nodes whose quorum cannot do without this witness."
        return Step(name, "witness", outcome.message, False, outcome.code, HERE if is_ours else name, remedy)
    if abs(ahead := outcome.time - clock.now()) > limits.CLOCK_SKEW:
        message = f"Its clock is {abs(ahead):,} seconds {'ahead of' if ahead > 0 else 'behind'} this machine's."
        return Step(name, "witness", message, False, "clock_wrong", f"{HERE} or {name}", "Set the wrong clock.")
    return Step(name, "witness", f"It has cosigned the log, at {outcome.size:,} entries.")


async def _step_of_witnessed(folder: DomainFolder, other: Witnessed) -> Step:
    def failed(message: str, code: str, remedy: str, side: str = other.domain) -> Step:
        return Step(other.domain, "witnessing", message, False, code, side, remedy)

    own = folder.descriptor()
    try:
        cosigning_key(folder.witness_keys, own)
    except TidingsError as error:
        return failed(error.message, error.code, "Do as the message says.", HERE)
    name_us = f"Its operator should run `tidings domain witness add {own.domain}`, and then `tidings domain doctor`."
    try:
        async with _trial(folder, other.domain) as domains:
            await domains.descriptor(other.domain)
            if other.tree:
                await read_on(domains, other.domain, other.tree, deepcopy(other.mirrored))
    except TidingsError as error:
        remedies: dict[str, str] = {
            Code.AUTHORITY_CHANGED: f"With its fingerprint, run `tidings domain peer repin {other.domain}`.",
            Code.LOG_SPLIT: "Its operator must explain that, and then run `tidings domain rotate log`.",
            Code.LOG_GENERATION: name_us,
        }
        unreached = f"See `tidings domain doctor {other.domain}`. The recoveries that were mirrored are still served."
        return failed(error.message, error.code, remedies.get(error.code, unreached))
    if other.tree is None or clock.now() - (other.time or 0) > MAX_AGE:
        since = f"since {_moment(other.time)}" if other.tree else "yet"
        return failed(f"No checkpoint of it has been cosigned {since}.", Code.LOG_UNWITNESSED, name_us)
    counts = f"{other.tree.size:,} log entries are cosigned, and {other.mirrored.size:,} are mirrored"
    return Step(other.domain, "witnessing", f"It shows the log that is witnessed here: {counts}.")


@asynccontextmanager
async def _trial(folder: DomainFolder, domain: str) -> AsyncIterator[Domains]:
    """Reach a domain with a copy of the witness's pin, to see what it would and to change nothing."""
    domains = Domains(Http(folder.network), MemoryPins())
    if pinned := await SqlPins(Passing(folder.store("directory"))).descriptor(domain):
        await domains.pins.pin_descriptor(pinned)
    try:
        yield domains
    finally:
        await domains.close()


async def _obtain(folder: DomainFolder, listed: list[Cosigner]) -> list[Cosigner | TidingsError]:
    async def attempt(cosigner: Cosigner) -> Cosigner | TidingsError:
        try:
            return await cosigning.obtain(cosigner)
        except TidingsError as error:
            return error

    cosigning = Cosigning(Passing(folder.store("directory")), folder.notary(), folder.network)
    try:
        return await asyncio.gather(*map(attempt, listed))
    finally:
        await cosigning.close()


def _cosigners(folder: DomainFolder) -> list[Cosigner]:
    with once(folder.store("directory"), writing=False) as db:
        return cosigners.listing(db, folder.descriptor())


def _named(text: str, listed: list[Witness]) -> Witness:
    by_name = [each for each in listed if isinstance(each, VerifierKey) and each.name == text.strip()]
    if len(by_name) == 1 and text.strip() not in listed:
        return by_name[0]
    if ("/" in text and "+" not in text) or (witness := parse_witness(text)) not in listed:
        raise TidingsError(NodeCode.NOT_FOUND, f"{text!r} is not one witness of this log. See `domain witness list`.")
    return witness


def _described(cosigner: Cosigner) -> dict[str, Any]:
    leaves = cosigner.size if cosigner.note else None
    return {"witness": cosigner.name, "url": cosigner.url, "leaves": leaves, "cosigned": _moment(cosigner.time)}


def _own_log(folder: DomainFolder) -> dict[str, Any]:
    """Give what the operator of a witness that is not a Tidings domain must be told."""
    descriptor = folder.descriptor()
    with once(folder.store("directory"), writing=False) as db:
        size = Log(db).size
    return {"origin": descriptor.origin, "log_key": str(log_keys(descriptor, clock.now())[-1]), "log_leaves": size}


def _own_service(folder: DomainFolder) -> dict[str, Any]:
    descriptor = folder.descriptor()
    key = witness_key(descriptor)
    return {"witness": descriptor.domain, "key": key and str(key), "url": f"{descriptor.fields.directory}/v1/witness"}


def _moment(time: int | None) -> str | None:
    return moment(time) if time else None
