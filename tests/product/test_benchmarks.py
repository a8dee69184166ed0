import asyncio
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from benchmarks import levels
from benchmarks.forwarder import Forwarder
from benchmarks.report import Row
from benchmarks.rig import require_once
from tests.world import free_port


def test_a_loss_or_a_double_fails_a_benchmark():

    require_once("ab", "ba")
    for arrived in ("a", "abb", "aa"):
        with pytest.raises(AssertionError):
            require_once("ab", arrived)


@pytest.mark.slow
@pytest.mark.timeout(600)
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


def test_a_target_is_held_against_the_median_ratio_or_with_no_peer_against_our_own_figure():
    ratio, alone = Row("CPU", "µs", "the model", at_most=1.5), Row("First", "s", at_most=1.2)
    for ours in (1, 1.4, 9):
        ratio.add(ours * 100, 100)
        alone.add(ours)
    assert (ratio.cells()[-1], alone.cells()[-1]) == ("≤ 1.5", "≤ 1.2 s, **missed**")


@pytest.mark.parametrize("kind", [levels.MEMORY, levels.DISK, levels.ROWS, levels.BYTES_KEPT, levels.ROWS_KEPT])
def test_the_soak_notices_what_grows_with_the_messages(kind):
    found = levels.Levels()
    for quarter, level in enumerate((900, 1000, 1000, 1010)):
        found.note(kind, quarter, {"level": level, "leaking": 1000 * (quarter + 1)})
    assert found.rising() == [f"leaking ({kind.title})"]


async def test_a_forwarder_holds_bytes_for_its_round_trip_and_cuts_open_connections():
    async def echo(reader, writer):
        with closing(writer):
            while data := await reader.read(100):
                writer.write(data)

    async with await asyncio.start_server(echo, "127.0.0.1", port := free_port()):
        with Forwarder(free_port(), [port]) as link:
            link.round_trip, link.handshakes = 0.1, 1
            reader, writer = await asyncio.open_connection("127.0.0.1", link.port)
            for least in (0.19, 0.1):
                start = time.monotonic()
                writer.write(b"Hello")
                assert await reader.read(100) == b"Hello"
                assert time.monotonic() - start >= least
            link.begin("cut")
            assert await asyncio.wait_for(reader.read(100), 5) == b""
            writer.close()
