"""The demo's folder and processes. Whatever happens, it stops each process that it started."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self, TypeVar

from federation import clock
from federation.core.errors import TidingsError
from node import Workspace

T = TypeVar("T")

_PATIENCE = 90
_TIDINGS = (sys.executable, "-P", "-m", "tidings")


def failure(what: str) -> TidingsError:
    return TidingsError("demo_failed", f"The demo failed: {what}")


class Stage:
    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="tidings-demo-")).resolve()
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self.kept = False
        for name in [name for name in os.environ if name.startswith("TIDINGS_")]:
            del os.environ[name]  # they are about the user's own workspace

    def __enter__(self) -> Self:
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.default_int_handler)
        return self

    def __exit__(self, *_: object) -> None:
        if self.kept:
            return
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)
        for process in self.processes.values():
            process.terminate()
        for process in self.processes.values():
            try:
                process.wait(10)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
        shutil.rmtree(self.folder)

    def call(self, home: str, operation: str, **arguments: Any) -> dict[str, Any]:
        """Call an operation in this process, to set up or to look on."""
        with Workspace(self.folder / home) as workspace:
            return workspace.call(operation, **arguments)

    def has(self, names: Sequence[str], texts: Sequence[str]) -> bool:
        """Say whether any of the texts is in any of those folders, or in their logs."""
        paths = (path for name in names for path in self.folder.glob(f"{name}*"))
        contents = (file.read_bytes() for path in paths for file in (path, *path.rglob("*")) if file.is_file())
        return any(text.encode() in data for data in contents for text in texts)

    def run(self, *arguments: str, status: int = 0) -> dict[str, Any]:
        result: dict[str, Any] = json.loads(self.printed(*arguments, "--json", status=status))
        return result

    def printed(self, *arguments: str, status: int = 0) -> str:
        done = subprocess.run(
            [*_TIDINGS, *arguments],
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=_PATIENCE,
        )
        if done.returncode != status:
            raise failure(f"`tidings {' '.join(arguments[:2])}` said: {done.stdout or done.stderr}")
        return done.stdout

    def start(self, name: str, *arguments: str) -> None:
        with (self.folder / f"{name}.log").open("ab") as log:
            self.processes[name] = subprocess.Popen(
                [*_TIDINGS, *arguments], cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def until(self, what: str, look: Callable[[], T | None]) -> T:
        deadline = clock.elapsed() + _PATIENCE
        while not (seen := look()):
            for name, process in self.processes.items():
                if process.poll() is not None:
                    raise failure(f"{name} stopped: {(self.folder / f'{name}.log').read_text()}")
            if clock.elapsed() > deadline:
                raise failure(f"it waited {_PATIENCE} seconds for {what}.")
            time.sleep(0.1)
        return seen


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
