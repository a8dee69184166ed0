"""Descriptors, and what their keys sign: attestations and receipts."""

import pytest

from federation.core import cose
from federation.core.attestation import judge_attestation
from federation.core.descriptor import DomainKey, Handover, judge_descriptor
from federation.core.keys import PrivateKey
from federation.core.receipts import Receipt, judge_receipt
from tests.kit import NOW, Authority, flip, refused

A = Authority()
NEXT = PrivateKey.generate("authority")
ALICE = A.principal()
PINNED = judge_descriptor(A.describe(serial=5), "a.test")


def handover(signer=A.key, **changes):
    fields = {"domain": "a.test", "previous": A.key.public, "next": NEXT.public} | changes
    return cose.sign("handover", Handover(**fields).encode(), signer)


def succeeded(*handovers):
    return A.describe(NEXT, serial=6, authority=NEXT.public, handovers=list(handovers))


def test_a_new_authority_key_needs_the_old_ones_signature_and_then_shuts_it_out():
    descriptor = judge_descriptor(succeeded(handover()), "a.test", fingerprint=A.key.kid, pinned=PINNED)
    assert descriptor.lineage == (A.key.kid, NEXT.kid)
    with refused("authority_changed"):
        judge_descriptor(A.describe(serial=7), "a.test", pinned=descriptor)


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (A.describe(serial=4), "descriptor_rollback"),
        (A.describe(serial=5, relay="https://other.test"), "descriptor_rollback"),
        (A.describe(serial=6, domain="b.test"), "descriptor_wrong_domain"),
        (A.describe(serial=6, versions=[2]), "version_unsupported"),
        (A.describe(NEXT, serial=6), "key_unknown"),
        (A.describe(A.receipt, serial=6, authority=A.receipt.public), "key_wrong_purpose"),
        (flip(A.describe(serial=6), -1), "signature_invalid"),
        (succeeded(), "authority_changed"),
        (succeeded(handover(NEXT)), "handover_invalid"),
        (succeeded(handover(domain="b.test")), "handover_invalid"),
        (succeeded(handover(next=A.key.public)), "handover_invalid"),
        (A.attest(ALICE.history), "signature_wrong_type"),
        (bytes(70_000), "object_too_large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_fault_of_a_descriptor_has_its_code(data, code):
    with refused(code):
        judge_descriptor(data, "a.test", pinned=PINNED)


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"signer": A.receipt}, "key_wrong_purpose"),
        ({"signer": PrivateKey.generate("attestation")}, "key_unknown"),
        ({"domain": "b.test"}, "attestation_mismatch"),
        ({"principal": bytes(32)}, "attestation_mismatch"),
        ({"head": bytes(32)}, "attestation_mismatch"),
        ({"head": ALICE.id, "position": 0}, "history_rollback"),
        ({"expires": NOW + 901}, "attestation_too_long"),
        ({"time": NOW - 301, "expires": NOW - 1}, "attestation_stale"),
        ({"time": NOW + 600, "expires": NOW + 900}, "clock_skew"),
    ],
)
def test_each_fault_of_an_attestation_has_its_code(changes, code):
    with refused(code):
        judge_attestation(A.attest(ALICE.history, **changes), A.descriptor, ALICE.history, NOW)


@pytest.mark.parametrize("other", [Authority("b.test"), Authority("a.test")])
def test_a_domain_speaks_only_for_those_who_name_it_and_its_key_as_home(other):
    with refused("attestation_not_home"):
        other.identity(ALICE)


@pytest.mark.parametrize("validity", [{"revoked": True}, {"not_after": NOW - 1}, {"not_before": NOW + 1}])
def test_a_domains_key_is_good_only_while_it_is_valid(validity):
    keys = [DomainKey(**{"key": A.attestation.public, "not_before": 0, "revoked": False} | validity)]
    with refused("key_inactive"):
        judge_attestation(
            A.attest(ALICE.history), judge_descriptor(A.describe(keys=keys), "a.test"), ALICE.history, NOW
        )


def test_a_receipt_is_about_one_envelope_at_one_relay():
    def receipt(signer=A.receipt, relay="a.test"):
        fields = {"envelope": b"e" * 32, "sender": bytes(32), "recipient": bytes(32), "state": "queued", "time": NOW}
        return cose.sign("receipt", Receipt(relay=relay, **fields).encode(), signer)

    assert judge_receipt(receipt(), A.descriptor, b"e" * 32).state == "queued"
    for data, name, code in (
        (receipt(), bytes(32), "receipt_mismatch"),
        (receipt(relay="b.test"), b"e" * 32, "receipt_mismatch"),
        (receipt(A.attestation), b"e" * 32, "key_wrong_purpose"),
    ):
        with refused(code):
            judge_receipt(data, A.descriptor, name)
