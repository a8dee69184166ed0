"""Runs the owner's command when something awaits a person. It is told what kind of thing, and no content."""

import logging
import os
import shutil
import subprocess
import threading
from functools import partial
from pathlib import Path
from typing import Literal

from federation.core.errors import TidingsError
from federation.files import FileCode
from federation.service.transactions import Connection

log = logging.getLogger(__name__)

_SECONDS = 60


def command(db: Connection) -> list[str] | None:
    """Read the command from `hooks.toml`. It raises if the file has a mistake, or names no program."""
    if not (path := Path(db.filename).with_name("hooks.toml")).exists():
        return None
    from pydantic import Field

    from federation.service.config import ConfigFile

    class Hooks(ConfigFile):
        awaiting: list[str] = Field(min_length=1)

    words = Hooks.load(path).awaiting
    if not shutil.which(path.parent / words[0] if "/" in words[0] else words[0]):
        raise TidingsError(FileCode.CONFIG_INVALID, f"{path}: there is no program {words[0]!r}.")
    return words


def awaiting(db: Connection, what: Literal["approval", "held", "alarm"], member: str) -> None:
    """Run the command once the transaction is committed, so that it finds what it is told of."""
    db.after_commit(partial(_run, db, what, member))


def _run(db: Connection, what: str, member: str) -> None:
    folder, secret = Path(db.filename).parent, ("TIDINGS_TOKEN", "TIDINGS_PASSPHRASE", "TIDINGS_PASSPHRASE_FILE")
    environment = {
        name: value for name, value in os.environ.items() if name not in (*secret, "PYDANTIC_DISABLE_PLUGINS")
    }
    environment |= {"TIDINGS_HOME": str(folder), "TIDINGS_AWAITING": what, "TIDINGS_MEMBER": member}
    quiet = subprocess.DEVNULL
    try:
        if (words := command(db)) is None:
            return
        process = subprocess.Popen(
            words, cwd=folder, env=environment, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True
        )
    except (TidingsError, OSError) as error:
        log.error("The command in hooks.toml was not run: %s", error)
    else:
        threading.Thread(target=_reap, args=(process,), daemon=True).start()


def _reap(process: "subprocess.Popen[bytes]") -> None:
    try:
        if status := process.wait(_SECONDS):
            log.error("The command in hooks.toml ended with status %d.", status)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
