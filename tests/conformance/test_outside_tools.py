"""Other people's CDDL validator and COSE library, on the vectors and on what the library itself writes."""

import re
from functools import cache

import cbor2
import pycddl
import pytest
from pycose.algorithms import CoseAlgorithm, EdDSA
from pycose.keys import OKPKey
from pycose.messages import Sign1Message

from federation.core import cose
from federation.core.keys import PrivateKey
from tests.conformance.layers import ROOT, layers, lines

VECTORS = {vector["name"]: vector for vector in lines()}
ACCEPTED = [vector for vector in VECTORS.values() if "result" in vector]
SCHEMA = "".join(
    block
    for page in sorted(ROOT.glob("specs/*.md"))
    for block in re.findall(r"```cddl\n(.*?)```", page.read_text(), re.S)
)


@cache
def validator(rule):
    """This tool mishandles `.cbor` in arrays, so each layer of bytes is given to it alone. It takes a bare key for
    the type of that name, so keys are quoted, which RFC 8610 §3.5.1 says is the same."""
    flat = re.sub(r"(?m)^signed<T>.*", "", SCHEMA).replace("sign1<T>", "sign1")
    flat = re.sub(r"(?<=[\s{(])([a-z_]+): ", r'"\1": ', re.sub(";.*", "", flat))
    return pycddl.Schema(f"start = {rule}\n" + re.sub(r"signed<\w+>|bytes \.cbor \w+", "bytes", flat))


def as_written(value):
    """Readers ignore unknown fields and take null for absent. The schema says what is written."""
    if isinstance(value, dict):
        unknown = ("motto", "priority", "colour", "requires")
        return {name: as_written(each) for name, each in value.items() if each is not None and name not in unknown}
    return list(map(as_written, value)) if isinstance(value, list) else value


def validate(rule, data):
    validator(rule).validate_cbor(cbor2.dumps(as_written(cbor2.loads(data))))


def test_the_schema_parses_and_defines_each_name_once():
    pycddl.Schema(SCHEMA)
    defined = re.findall(r"(?m)^([\w-]+)(?:<T>)? *= ", SCHEMA)
    used = re.findall(r"(?<![\w\"'.-])([a-z][\w-]*)(?![\w:\"-])", re.sub(r'"[^"]*"|;.*', "", SCHEMA))
    assert len(defined) == len(set(defined))
    assert set(used) - set(defined) == {"bool", "bytes", "int", "text", "uint"}


def test_every_layer_of_every_accepted_vector_fits_its_rule():
    found = {layer: vector["name"] for vector in ACCEPTED for layer in layers(vector)}
    faults = {}
    for (rule, data), name in found.items():
        try:
            validate(rule, data)
        except pycddl.ValidationError as error:
            faults[name, rule] = str(error)[-300:]
    assert faults == {}
    without_a_rule = {"envelope", "chain", "bookmark"}  # only its giver reads a bookmark
    assert {rule for rule, _ in found} >= {*cose.SIGNERS, "attested", "contents", "misconduct"} - without_a_rule


@pytest.mark.parametrize(
    "name",
    [
        "descriptor/no-serial",
        "descriptor/serial-is-text",
        "descriptor/too-many-versions",
        "descriptor/key-does-not-say-if-revoked",
        "history/unknown-action",
        "history/three-keys",
        "history/short-previous",
        "envelope/short-id",
        "envelope/no-units",
        "unit/no-audience",
        "unit/unknown-expectation",
        "unit/order-of-two-numbers",
        "receipt/unknown-state",
        "proof/no-nonce",
    ],
)
def test_the_tool_refuses_what_does_not_fit(name):
    with pytest.raises(pycddl.ValidationError):
        for layer in layers(VECTORS[name]):
            validate(*layer)


@CoseAlgorithm.register_attribute()
class Ed25519(EdDSA):
    """The library does not know this number of RFC 9864 yet."""

    identifier, fullname = -19, "ED25519"


def verifies(data, public):
    message = Sign1Message.from_cose_obj(cbor2.loads(data), allow_unknown_attributes=True)
    message.key = OKPKey(crv="ED25519", x=public)
    return message.verify_signature()


@pytest.mark.parametrize("kind", cose.SIGNERS)
def test_a_cose_library_verifies_what_we_sign(kind):
    key = PrivateKey.generate(cose.SIGNERS[kind][0])
    signed = cose.sign(kind, b"payload", key)
    assert verifies(signed, key.public.key)
    assert not verifies(signed.replace(b"payload", b"pAyload"), key.public.key)


def test_a_cose_library_verifies_the_vectors_under_their_published_seeds():
    checked = set()
    for vector in ACCEPTED:
        keys = [
            PrivateKey(purpose, bytes.fromhex(seed))
            for label, seed in vector["keys"].items()
            for purpose in {*label.split()} & {each for purposes in cose.SIGNERS.values() for each in purposes}
        ]
        for data in {data for rule, data in layers(vector) if rule == "sign1"} - checked:
            signer = [key for key in keys if key.kid in data[:50]]
            if vector["name"] not in (
                "history/pinned-entries-are-not-judged-again",
                "relay/submit-judges-each-envelope-alone",
                "signature/key-of-mixed-order-that-cancels",
            ):
                assert verifies(data, signer[0].public.key), vector["name"]
                checked.add(data)
    assert len(checked) > 100
