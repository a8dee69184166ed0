"""Wire objects made by hand, good and bad, with no process and no clock."""

import os
from contextlib import contextmanager

import pytest

from federation.core import cbor, cose, envelope, xwing
from federation.core.attestation import Attestation, judge_attestation
from federation.core.descriptor import Descriptor, DomainKey, Limits, judge_descriptor
from federation.core.entries import Domicile
from federation.core.errors import TidingsError
from federation.core.keys import PrivateKey
from federation.core.principal import Principal
from federation.core.units import Message, Party

NOW = 1_800_000_000


@contextmanager
def refused(code, saying=""):
    with pytest.raises(TidingsError) as caught:
        yield caught
    assert caught.value.code == code, caught.value.message
    assert saying in caught.value.message


class Authority:
    """A domain's keys."""

    def __init__(self, domain="a.test"):
        self.domain = domain
        self.key, self.attestation, self.receipt = map(PrivateKey.generate, ("authority", "attestation", "receipt"))
        self.home = Domicile(domain=domain, authority=self.key.kid)
        self.descriptor = judge_descriptor(self.describe(), domain)

    def describe(self, signer=None, **changes):
        fields = {
            "domain": self.domain,
            "serial": 1,
            "versions": [1],
            "authority": self.key.public,
            "handovers": [],
            "directory": f"https://{self.domain}",
            "relay": f"https://{self.domain}",
            "keys": [
                DomainKey(key=key.public, not_before=0, revoked=False) for key in (self.attestation, self.receipt)
            ],
            "generation": 1,
            "limits": Limits(envelope_bytes=2**20, request_bytes=2**22),
        }
        return cose.sign("descriptor", Descriptor(**fields | changes).encode(), signer or self.key)

    def attest(self, history, signer=None, **changes):
        fields = {
            "domain": self.domain,
            "principal": history.principal,
            "position": history.current.position,
            "head": history.head,
            "generation": 1,
            "name": "alice",
            "binding": 2,
            "time": NOW,
            "expires": NOW + 300,
        }
        return cose.sign("attestation", Attestation(**fields | changes).encode(), signer or self.attestation)

    def identity(self, principal, name="alice"):
        return judge_attestation(self.attest(principal.history, name=name), self.descriptor, principal.history, NOW)

    def principal(self, installation=None):
        recovery, installation = PrivateKey.generate("recovery"), installation or PrivateKey.generate("installation")
        homeless = Principal.create(recovery.public, installation.public, NOW)
        return homeless.after(homeless.propose(NOW, home=self.home), NOW)


def rotated(principal, purposes, now):
    return principal.after(principal.propose(now, replace=purposes), now)


async def append(client, history):
    return await client.resolver.directories.append(
        client.account.principal.home, history.principal, history.entries[-1:]
    )


def message(author, recipient, **changes):
    fields = {"subject": "Hello", "body": "Words.", "expect": "none", "salt": os.urandom(16), "time": NOW}
    audience = [Party(address=recipient.address, principal=recipient.principal)]
    return Message(**{"author": author.id, "audience": audience, **fields, **changes})


def header_of(sealed, **changes):
    return cbor.encode(cbor.decode(sealed.sealed.header) | changes)


def wrap(header, ciphertext, key):
    return cose.sign("envelope", cbor.encode({"header": header, "ciphertext": ciphertext}), key)


def resealed(sealed, sender, recipient, plaintext, **changes):
    """An envelope that is sound, but for its plaintext or these changes to its header."""
    header = header_of(sealed, **{"id": os.urandom(16), **changes})
    ciphertext = xwing.seal(plaintext, recipient.history.current.key("encryption").key, envelope.info(header))
    return wrap(header, ciphertext, sender.key("signing"))


def flip(data, index):
    return data[:index] + bytes([data[index] ^ 1]) + data[index:][1:]


def second_spellings(data, key):
    """Other bytes for the same envelope, which a lenient reader would accept. Each has its error code."""
    signed = cose.parse("envelope", data)
    fields = cbor.decode(signed.payload)
    header, ciphertext = (cbor.encode(name) + cbor.encode(fields[name]) for name in ("header", "ciphertext"))
    group_order = 2**252 + 27742317777372353535851937790883648493
    larger_s = (int.from_bytes(signed.signature[32:], "little") + group_order).to_bytes(32, "little")
    return {
        "keys out of order": (cose.sign("envelope", b"\xa2" + ciphertext + header, key), "cbor_noncanonical"),
        "a key twice": (cose.sign("envelope", b"\xa3" + header + header + ciphertext, key), "cbor_noncanonical"),
        "a padded length": (b"\x98\x04" + data[1:], "cbor_noncanonical"),
        "indefinite length": (b"\x9f" + data[1:] + b"\xff", "cbor_noncanonical"),
        "a trailing byte": (data + b"\x00", "cbor_noncanonical"),
        "the COSE tag": (b"\xd2" + data, "cbor_unsupported"),
        "an unprotected header": (
            cbor.encode([cose.protected("envelope", key.kid), {"a": 1}, signed.payload, signed.signature]),
            "signature_malformed",
        ),
        "the signature's other scalar": (data[:-32] + larger_s, "signature_invalid"),
    }
