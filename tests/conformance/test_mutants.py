"""The vectors notice when any one check is taken out of the core."""

import json
import subprocess
import sys

import pytest

from tests.conformance.mutants import CORE

pytestmark = pytest.mark.slow

SURVIVORS = {
    "another check refuses the same input with the same code": [
        "attestation.judge_attestation: not current.home",
        "attestation.judge_attestation: not current.relay",
        "history.judge_history: raise TidingsError(Code.HISTORY_BROKEN, f'The entries start",
        "merkle.check_inclusion: len(leaf) == len(EMPTY)",
        "names.parse_domain: raise",
        "names.parse_address: not at",
        "names.parse_address: '@' in domain",
        "names.parse_address: raise",
        "wire.Count: le=",
        "wire.Address: max_length=",
    ],
    "it judges no wire object, but a setting, a typed id, the well-known file or what we make": [
        "descriptor.authority: pattern=",
        "envelope.seal: _check_lifetime(header)",
        "ids.cid_range: prefix",
        "ids.cid_range: 'bafyrei'",
        "misconduct.accuse: judge_misconduct(proof)",
        "names.parse_fingerprint: raise",
        "names.parse_url: raise",
        "names.parse_url: len(url)",
        "names.parse_url: re.fullmatch",
        "names.parse_url: parts.port",
    ],
    "it refuses nothing, and chooses which of two sound histories to keep": ["attestation.judge_pointer: pinned.has("],
}


@pytest.mark.timeout(900)
def test_only_the_listed_removals_pass_every_vector():
    done = subprocess.run(
        [sys.executable, "-m", "tests.conformance.mutants"], cwd=CORE.parents[1], capture_output=True, check=True
    )
    found, excused = json.loads(done.stdout), [start for starts in SURVIVORS.values() for start in starts]
    starts = [next((start for start in excused if name.startswith(start)), name) for name in found["survivors"]]
    assert sorted(starts) == sorted(excused)
    assert found["mutants"] > 250
