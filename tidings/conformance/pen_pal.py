"""A principal that exchanges mail with the node under test, and can send what no honest sender would."""

import asyncio
import itertools
import os
from collections.abc import Callable
from typing import Any, TypeVar

from federation import Client, TrustedIdentity, clock
from federation.client.client import Mail
from federation.core import cbor, cose, envelope, limits, xwing
from federation.core.capabilities import Capability
from federation.core.errors import TidingsError
from federation.core.ids import digest, record_id
from federation.core.keys import PrivateKey
from federation.core.units import Disposition
from tidings.conformance.live import Nonconforming, Skipped, expect, patiently

T = TypeVar("T")
Fields = dict[str, Any]
"""A unit's payload, not yet encoded, and not checked."""

SILENCE_SECONDS = 30


def name_of(unit: Fields) -> bytes:
    return digest(cbor.encode(unit))


def id_of(unit: Fields) -> bytes:
    return record_id(unit["author"], unit.get("record_salt", unit["salt"]))


class PenPal:
    """Several checks may use one at once. It keeps all that the node has sent it, and confirms nothing by itself."""

    def __init__(self, client: Client, node: TrustedIdentity) -> None:
        self.client, self.node = client, node
        self.heard: list[tuple[bytes, Mail]] = []
        """Each unit from the node, after the name of its envelope."""
        self.sent: set[bytes] = set()
        self._counter = itertools.count(1)
        self._collecting: asyncio.Task[None] | None = None

    def node_has(self, capability: Capability) -> bool:
        return self.node.history.lists(capability)

    def needs(self, capability: Capability) -> None:
        if not self.node_has(capability):
            raise Skipped(f"The node's entry does not list `{capability}`.")

    def unit(self, kind: str, /, **fields: Any) -> Fields:
        audience = [{"principal": self.node.principal}]
        common = {"author": self.client.account.principal.id, "audience": audience, "salt": os.urandom(16)}
        return {"kind": kind, **common, "time": clock.now(), **fields}

    def statement(self, kind: str, /, **fields: Any) -> Fields:
        order = [*self.client.account.principal.history.epoch, next(self._counter)]
        return self.unit(kind, **{"order": order} | fields)

    def message(self, **changes: Any) -> Fields:
        return self.unit("message", **{"subject": "A conformance test", "body": "", "expect": "none"} | changes)

    def record(self, **changes: Any) -> Fields:
        words = {"type": "Document", "record_kind": "note", "title": "A conformance test", "body": "", "facets": {}}
        rest = {"record_salt": os.urandom(16), "standing": standing(), "boundary": "shareable"}
        return self.statement("record", **words | rest | {"written": clock.now(), "revised": clock.now()} | changes)

    def correction(self, of: Fields, **changes: Any) -> Fields:
        """Retract a message or a record."""
        retracted = standing(of["standing"]["version"] if "standing" in of else name_of(of), state="retracted")
        return self.statement("correction", **{"record": id_of(of), "standing": retracted} | changes)

    def signed(self, unit: Fields, key: PrivateKey | None = None) -> bytes:
        return cose.sign("unit", cbor.encode(unit), key or self.client.account.principal.key("signing"))

    async def send(self, *units: Fields | bytes, altering: Callable[[bytes], bytes] = bytes) -> bytes:
        """Submit one envelope, and return its name. A unit that is bytes is signed already."""
        signed = [each if isinstance(each, bytes) else self.signed(each) for each in units]
        self.sent |= {cose.parse("unit", each).name for each in signed}
        me, node = self.client.account.principal, self.node
        node = await self.client.resolver.by_principal(node.principal, node.home)
        header = envelope.seal([b""], me, node, clock.now(), clock.now() + limits.DAY).sealed.header
        plaintext = envelope.pad(cbor.encode({"units": signed}))
        ciphertext = xwing.seal(plaintext, node.history.current.key("encryption").key, envelope.info(header))
        payload = envelope.Sealed(header=header, ciphertext=altering(ciphertext)).encode()
        sealed = envelope.parse_envelope(cose.sign("envelope", payload, me.key("signing")))
        await patiently(lambda: self.client.submit(sealed, node))
        return sealed.name

    async def offer(self, *units: Fields | bytes) -> list[str]:
        """Send units together, and wait for a new answer to each: its code if it has one, or else its admission."""
        names = [cose.parse("unit", each).name if isinstance(each, bytes) else name_of(each) for each in units]
        earlier = [len(self.answers(name)) for name in names]
        await self.send(*units)

        def new() -> list[list[str]]:
            return [self.answers(name)[count:] for name, count in zip(names, earlier, strict=True)]

        await self.until(lambda: all(new()), "A unit got no disposition")
        return [answers[0] for answers in new()]

    async def gets(self, wanted: str, what: str, *units: Fields | bytes) -> None:
        got = await self.offer(*units)
        expect(got == [wanted] * len(units), f"{what} must be answered `{wanted}`, and got {', '.join(got)}.")

    async def lets_it_catch_up(self) -> None:
        """Wait until the node has answered two more messages in turn, and so has dealt with all that came before."""
        for _ in range(2):
            await self.offer(self.message())

    def answers(self, unit: bytes) -> list[str]:
        outcomes = (outcome for each in self.of_kind(Disposition) for outcome in each.outcomes if outcome.unit == unit)
        return [each.code if each.code and each.admission == "refused" else each.admission for each in outcomes]

    def of_kind(self, kind: type[T]) -> list[T]:
        return [mail.content for _, mail in self.heard if isinstance(mail.content, kind)]

    async def until(self, look: Callable[[], T | None], otherwise: str) -> T:
        """Collect mail until `look` finds something, and return that."""
        deadline = clock.elapsed() + SILENCE_SECONDS
        while not (found := look()):
            expect(clock.elapsed() < deadline, f"{otherwise} within {SILENCE_SECONDS} seconds.")
            if self._collecting is None or self._collecting.done():
                self._collecting = asyncio.create_task(self._collect())
            await self._collecting
        return found

    async def change_history(self, **how: Any) -> None:
        """Append an entry, made as `Principal.propose` makes one."""
        account, directories = self.client.account, self.client.resolver.directories
        me = account.principal
        proposal = me.propose(clock.now(), **how)
        await patiently(lambda: directories.append(me.home, me.id, [proposal.entry]))
        account.principal = me.after(proposal, clock.now())

    async def _collect(self) -> None:
        for leased in await patiently(lambda: self.client.collect(wait=1)):
            try:
                mail = await self.client.open(leased)
            except TidingsError as error:
                raise Nonconforming(f"An envelope does not open: {error.message} [{error.code}]") from None
            finally:
                await self.client.acknowledge(leased)
            self.heard += [(leased.envelope, each) for each in mail if each.sender.principal == self.node.principal]


def standing(version: bytes | None = None, **more: Any) -> Fields:
    version = version or os.urandom(32)
    return {"version": version, "basis": version, **more}
