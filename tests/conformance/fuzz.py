"""Coverage-guided fuzzing of each decoder. A decoder may refuse with a `TidingsError`; anything else is a crash."""

import argparse
import io
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import atheris
import cbor2

with atheris.instrument_imports(include=["federation", "node", "tidings"]):
    from federation import Account
    from federation.core import cbor, cose, envelope, names
    from federation.core.checkpoints import Checkpoint
    from federation.core.errors import TidingsError
    from federation.core.ids import cid, cid_range, digest
    from federation.core.invite import Invite
    from node.chain import chain_file
    from node.custody import package
    from node.reliance.references import Ref
    from tidings.conformance.explaining import explain

from tests.conformance.layers import layers, lines

VECTORS = [each for each in lines() if len(str(each["input"])) < 40_000]
ME = Account.create().principal


def given(field, *operations):
    return [each["input"][field] for each in VECTORS if each["operation"] in operations]


def cbor_values():
    def decode(data):
        assert cbor2.dumps(cbor.decode(data), canonical=True) == data

    return decode, map(bytes.fromhex, given("data", "cbor", "receipt"))


def objects():
    """Signatures, every payload and request, and padding. `explain` reads whatever it is given by its own rules."""

    def decode(data):
        with suppress(TidingsError):
            assert envelope.pad(envelope.unpad(data)) == data
        json.dumps(explain(data))

    return decode, {data for each in VECTORS if "result" in each for _, data in layers(each)} | {envelope.pad(b"\xa0")}


def checkpoints():
    def decode(data):
        assert data.startswith(Checkpoint.parse(data).text())

    return decode, map(bytes.fromhex, given("data", "checkpoint"))


def typed_text():
    def decode(data):
        text = data.decode(errors="surrogateescape")  # as a command's arguments are
        for parse in (names.parse_address, names.parse_address_or_domain, names.parse_url):
            try:
                parsed = parse(text)
            except TidingsError:
                continue
            assert parse(parsed) == parsed
        for parse in (Invite.parse, Ref.parse, names.parse_fingerprint, names.split, cid_range):
            with suppress(TidingsError):
                parse(text)

    id_ = cid(bytes(32))
    more = [id_, "https://a.example:7/b", "ab:" * 32, f"tidings:{id_}@{id_},authority={id_},role=source", '{"a": 1}']
    return decode, (text.encode() for text in (*given("text", "address", "invite"), *more))


def chains():
    """Whoever exports a chain can seal anything, so the input is tried as a file, and as a line under a good seal."""

    def sealed(line):
        seal = chain_file.Seal(time=0, ids=["x"], lines=[digest(line)], history=ME.history.entries)
        return chain_file._heading("x", cose.sign("chain", seal.encode(), ME.key("signing"))).encode() + b"\n" + line

    def decode(data):
        with suppress(TidingsError):
            chain_file.check(data)
        chain_file.check(sealed(data))

    [unit] = (each for each in VECTORS if each["name"] == "unit/message")
    [who] = (each for each in VECTORS if each["name"] == "attestation/sound")
    history = cbor.encode(list(map(bytes.fromhex, who["input"]["identity"]["history"])))
    proof = who["input"]["identity"] | {"signed": unit["input"]["data"], "history": history.hex()}
    said = cbor.decode(bytes.fromhex(unit["intermediate"]["payload"]))
    words = {"version": cid(bytes.fromhex(unit["result"]["name"])), "title": said["subject"], "body": said["body"]}
    line = dict.fromkeys(("links", "aliases", "reaffirmed", "approvals", "receipts"), ())
    line |= dict.fromkeys(("at_risk", "suspect", "erased"), False)
    line |= {"id": cid(bytes.fromhex(unit["result"]["id"])), "kind": "message", "author": cid(said["author"])}
    line |= {"by": "alice@a.example", "agent": None, "external": True, "written": "", "freshness": "current"}
    line |= {"revisions": [words | {"facets": {}, "lifecycle": None, "sources": []}]}
    text = json.dumps(line | {"units": [{name: proof[name] for name in chain_file.SignedUnit.model_fields}]}).encode()
    assert chain_file.check(sealed(text)).signatures == 1
    return decode, [text, sealed(text)]


def packages():
    package.derive = lambda *_: bytes(32)  # Argon2id would allow five inputs a second
    package.write(whole := io.BytesIO(), "", [io.BytesIO(b"first"), io.BytesIO(b"second")])

    def decode(data):
        (path := Path("package")).write_bytes(data)
        package.Package(path, str).extract([io.BytesIO()])
        assert data == whole.getvalue()

    return decode, [whole.getvalue()]


DECODERS = {each.__name__: each for each in (cbor_values, objects, checkpoints, typed_text, chains, packages)}


def fuzz(name, seconds, crashes):
    decode, seeds = DECODERS[name]()
    Path("corpus").mkdir()
    for seed in seeds:
        Path("corpus", digest(seed).hex()).write_bytes(seed)

    def one(data):
        with suppress(TidingsError):
            decode(data)

    limits = [f"-max_total_time={seconds}", "-timeout=5", "-rss_limit_mb=1024", "-max_len=32768"]
    atheris.Setup([name, "corpus", "-seed=1", f"-artifact_prefix={crashes}/{name}-", *limits], one)
    atheris.Fuzz()


def run(name, seconds):
    program = f"from tests.conformance.fuzz import fuzz; fuzz({name!r}, {seconds}, {str(Path.cwd())!r})"
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(
            [sys.executable, "-c", program],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": str(Path.cwd())},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )
    ended = re.search(r"#(\d+)\s+DONE\s+cov: (\d+)", done.stdout)
    if done.returncode or not ended:
        print(f"{name}: FAILED\n{done.stdout[-3000:]}", flush=True)
        return False
    print(f"{name}: {int(ended[1]):,} inputs in {seconds} s, {ended[2]} branches, no crash", flush=True)
    return True


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=DECODERS)
    parser.add_argument("--seconds", type=int, default=600, help="for each")
    options = parser.parse_args()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        sys.exit(not all(list(pool.map(lambda name: run(name, options.seconds), options.only or DECODERS))))
