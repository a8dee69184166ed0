"""A large disclosure, with real commands. `DISCLOSED` says how many messages, and `-s` prints the figures."""

import os
import signal
import subprocess
import sys
import time

import pytest

from tests.world import settle, until

MESSAGES = int(os.environ.get("DISCLOSED", "1000"))
PEAK = "import runpy, atexit; atexit.register(lambda: print(open('/proc/self/status').read())); "


def start(*arguments):
    program = PEAK + "runpy.run_module('tidings', run_name='__main__')"
    return subprocess.Popen([sys.executable, "-c", program, *map(str, arguments)], stdout=subprocess.PIPE, text=True)


def measured(what, arguments, meanwhile=lambda: None):
    began, spent, process, longest = time.monotonic(), os.times(), start(*arguments), 0
    while process.poll() is None:
        before = time.monotonic()
        meanwhile()
        longest = max(longest, time.monotonic() - before)
        time.sleep(0.2)
    printed = process.communicate()[0]
    assert process.returncode == 0, printed
    peak, cpu = int(printed.split("VmHWM:")[1].split()[0]) // 1024, sum(os.times()[2:4]) - sum(spent[2:4])
    print(f"{what}: {time.monotonic() - began:.1f} s, {cpu:.1f} s of CPU, {peak} MiB, longest write {longest:.2f} s")
    assert peak < 200
    return printed


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_it_is_written_again_after_a_kill_while_others_write(firm, tmp_path):
    ann, client, out = firm.ann, firm.client, tmp_path / "out"
    ann.call("allow", who="b.test")
    for sender, recipient in ((ann, client), (client, ann)) * (MESSAGES // 1000):
        batch = [{"to": recipient.address, "subject": f"Order {each}", "body": "Bolts. " * 150} for each in range(500)]
        sender.call("send_batch", messages=batch)
    settle(ann, client, rounds=100)
    arguments = ["disclose", out, "--with", "b.test", "--reason", "R", "--home", ann.home]
    with start(*arguments) as killed:
        until((out / "pages/0001.html").exists)
        killed.send_signal(signal.SIGKILL)
    assert (out / "UNFINISHED.txt").exists()
    assert f"{MESSAGES} messages" in measured("disclose", arguments, ann.new).replace(",", "")
    assert f"{MESSAGES // 2} foreign signatures" in measured("verify", ["verify", out]).replace(",", "")
