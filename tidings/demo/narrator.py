"""How the demo speaks: scenes, the commands that it types, and its checks."""

import shlex
import sys
from collections.abc import Sequence
from typing import Any

from rich.console import Console
from rich.text import Text

from tidings.demo.stage import Stage, failure


class Narrator:
    def __init__(self, stage: Stage, *, quiet: bool) -> None:
        self._stage = stage
        self._console = Console(highlight=False, markup=False, emoji=False, soft_wrap=True, quiet=quiet)
        self._scenes = 0
        self.checks: list[str] = []

    def scene(self, title: str) -> None:
        self._scenes += 1
        self._console.print(f"\n{self._scenes}. {title}", style="bold")

    def say(self, text: str, style: str = "dim") -> None:
        self._console.print(Text(f"   {text}", style))

    def type(self, name: str, *arguments: str) -> dict[str, Any]:
        self.say(f"{name}$ tidings {shlex.join(arguments)}", "cyan")
        return self._stage.run(*arguments, "--home", name)

    def show(self, name: str, *arguments: str) -> None:
        """Type a command, and show what it prints."""
        self.say(f"{name}$ tidings {shlex.join(arguments)}", "cyan")
        for line in self._stage.printed(*arguments, "--home", name).splitlines():
            self.say(f"  {line.rstrip()}", "")

    def check(self, claim: str, holds: bool) -> None:
        if not holds:
            raise failure(f"this is not so: {claim}")
        self.checks.append(claim)
        self._console.print(Text.assemble(("   ok  ", "bold green"), claim))

    def end(self, pids: list[int], to_try: Sequence[str], home: str, links: dict[str, str]) -> None:
        passed, folder = f"\nAll {len(self.checks)} checks passed", shlex.quote(str(self._stage.folder))
        if not self._stage.kept:
            self._console.print(f"{passed}. The {len(pids)} processes have stopped.", style="bold")
            return
        self._console.print(f"{passed}, and it is still running.", style="bold")
        self._console.print("Each link signs one person in to their pages, once. `web` makes another.")
        for name, url in links.items():
            self._console.print(f"  {name:<6} {url}")
        self._console.print("Or try:")
        for line in to_try:
            self._console.print(f"  {shlex.quote(sys.argv[0])} {line} --home {folder}/{home}")
        self._console.print(f"To stop it:\n  kill {' '.join(map(str, pids))}; rm -r {folder}")
