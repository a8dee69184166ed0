"""What every workload needs: a folder, processes that end with it, message bodies, and the check of what arrived."""

import ctypes
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import psutil

TIDINGS = (sys.executable, "-P", "-m", "tidings")
BODY_BYTES = 1024
_PATIENCE = 600

_chance = random.Random(1)
_WORDS = ["".join(_chance.choices("abcdefghijklmnopqrstuvwxyz", k=_chance.randint(2, 10))) for _ in range(5000)]


class Rig(ExitStack):
    def __init__(self):
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="tidings-bench-")))
        self.processes = {}

    def run(self, *line):
        done = subprocess.run(line, cwd=self.folder, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{' '.join(map(str, line))} failed: {done.stdout}{done.stderr}")
        return done.stdout

    def tidings(self, *arguments):
        return json.loads(self.run(*TIDINGS, *map(str, arguments), "--json"))

    def start(self, name, *line):
        with (self.folder / f"{name}.log").open("ab") as log:
            process = psutil.Popen(line, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self.processes[name] = process
        self.callback(process.wait)
        self.callback(lambda: process.poll() is None and process.kill())

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def until(self, look, pause=0.02):
        start = time.monotonic()
        while not look():
            time.sleep(pause)
            if (waited := time.monotonic() - start) > _PATIENCE:
                raise TimeoutError(f"Nothing came of {_PATIENCE} seconds.")
            if waited > 1 and (ended := [name for name, each in self.processes.items() if each.poll() is not None]):
                raise RuntimeError(f"{ended[0]} stopped: {self.log(ended[0])[-3000:]}")

    def cpu(self):
        """The seconds of each running process, and of this one."""
        running = {name: _cpu_seconds(each.pid) for name, each in self.processes.items()}
        return Counter(running, caller=time.process_time())

    def memory(self):
        return {name: each.memory_info().rss / 2**20 for name, each in self.processes.items()}


def _cpu_seconds(pid):
    """Read a process's own CPU clock, which counts every thread to the nanosecond. `times` counts in ticks of 10 ms."""
    clock = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(error, f"The CPU clock of process {pid} cannot be read.")
    return time.clock_gettime(clock.value)


def body():
    return " ".join(_chance.choices(_WORDS, k=BODY_BYTES // 4))[:BODY_BYTES]


def require_once(sent, arrived):
    sent, arrived = Counter(sent), Counter(arrived)
    if sent != arrived:
        raise AssertionError(f"Of {sent.total()}, {(sent - arrived).total()} lost, {(arrived - sent).total()} extra.")


def median_ms(seconds):
    return statistics.median(seconds) * 1000
