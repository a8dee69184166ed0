import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.rig import require_once


def test_a_loss_or_a_double_fails_a_benchmark():

    require_once("ab", "ba")
    for arrived in ("a", "abb", "aa"):
        with pytest.raises(AssertionError):
            require_once("ab", arrived)


@pytest.mark.slow
def test_every_workload_runs_at_a_small_scale(tmp_path):
    pytest.importorskip("matplotlib", reason="it needs the extra `bench`")
    line = [
        sys.executable,
        "-m",
        "benchmarks",
        "--no-synapse",
        "--rounds",
        "1",
        "--scale",
        "0.005",
        "--chart",
        tmp_path / "chart.png",
    ]
    done = subprocess.run(line, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("\n") > 25
    assert (tmp_path / "chart.png").read_bytes().startswith(b"\x89PNG")
