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
        "history.read_branch: raise TidingsError(Code.HISTORY_BROKEN, f'The entries start",
        "merkle.check_inclusion: len(leaf) == len(EMPTY)",
        "merkle.extends: root == EMPTY",
        "names.parse_domain: raise",
        "names.parse_address: not at",
        "names.parse_address: '@' in domain",
        "names.parse_address: raise",
        "requests.size: ge=1",
        "wire.Count: le=",
        "wire.Address: max_length=",
    ],
    "it judges no wire object, but a setting, what a user typed, or what we make": [
        "envelope.seal: _check_lifetime(header)",
        "ids.cid_range: prefix",
        "ids.cid_range: 'bafyrei'",
        "misconduct.accuse: judge_misconduct(proof)",
        "names._stripped: raise",
        "names.parse_addresses: len(parts) > TYPED_ADDRESSES",
        "names.parse_addresses: not is_short",
        "names.parse_addresses: raise",
        "names.parse_fingerprint: raise",
        "names.parse_url: raise",
        "names.parse_url: len(url)",
        "names.parse_url: parts.port",
        "quorums.parse_witness: raise",
        "quorums.__init__: raise ValueError('a witness is listed twice')",
        "quorums.__init__: raise ValueError(f'a quorum lists",
        "quorums.__init__: raise ValueError(f'need is",
        "quorums.__init__: raise ValueError(f'max_age is",
    ],
    "it is always so where it is asked, and is there for the type checker": [
        "attestation.judge_answer: pinned is None",
        "misconduct._stamped_in_order: kept.stamp is not None",
        "misconduct._stamped_in_order: rival.stamp is not None",
        "recoveries.heard: speaker.directory",
        "recoveries.arbitrate: hearing",
        "recoveries.arbitrate: contest",
        "recoveries._reopened: home",
        "recoveries._reopened: stamp",
        "recoveries.came_first: ours is not None",
        "units.is_bound: self.version_salt is not None",
    ],
    "it chooses between two ways to one outcome": [
        "attestation.judge_answer: shown.has(attested.head)",
        "attestation.judge_answer: shown.home != descriptor.domain",
        "recoveries.with_acceptance_from: link.entry.action == 'recover'",
        "recoveries.with_acceptance_from: offered.data != link.data",
    ],
}


@pytest.mark.timeout(900)
def test_only_the_listed_removals_pass_every_vector():
    done = subprocess.run(
        [sys.executable, "-m", "tests.conformance.mutants"], cwd=CORE.parents[1], capture_output=True, check=True
    )
    found, excused = json.loads(done.stdout), [start for starts in SURVIVORS.values() for start in starts]
    starts = [next((start for start in excused if name.startswith(start)), name) for name in found["survivors"]]
    assert sorted(starts) == sorted(excused)
    assert found["mutants"] > 400
