"""Installs a released commit in a temporary folder, runs `story.py` with it, and archives what it stored.

An archive stands for what users of that release have on their disks, so once it is committed it is never made again.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.upgrades.archives import FIXTURES, pack
from tests.upgrades.story import PASSPHRASE

HERE = Path(__file__).parent


def git(*arguments):
    return subprocess.run(["git", "-C", HERE.parents[1], *arguments], check=True, capture_output=True).stdout


def check_out(commit, folder):
    folder.mkdir()
    subprocess.run(["tar", "-x", "-C", folder], input=git("archive", commit), check=True)
    return folder


def main():
    parser = argparse.ArgumentParser(prog="scripts/fixtures", description=__doc__)
    parser.add_argument("commit", help="a released commit of this repository")
    try:
        commit = git("rev-parse", "--short=7", f"{parser.parse_args().commit}^{{commit}}").decode().strip()
    except subprocess.CalledProcessError:
        parser.error("this repository has no such commit")
    if (archive := FIXTURES / f"{commit}.tar.xz").exists():
        parser.error(f"{archive} exists, and is left as it is")
    with tempfile.TemporaryDirectory(prefix="tidings-fixtures-") as name:
        folder = Path(name).resolve()
        environment = {key: value for key, value in os.environ.items() if not key.startswith(("TIDINGS_", "PYTHON"))}
        source = check_out(commit, folder / "source")
        subprocess.run([source / "scripts/setup"], env=environment | {"PYTHON": sys.executable}, check=True)
        (stored := folder / "stored").mkdir()
        story = [source / ".venv/bin/python", "-P", HERE / "story.py", stored]
        subprocess.run(story, env=environment | {"HOME": name}, cwd=folder, check=True)
        pack(stored, archive, PASSPHRASE)
    print(f"Wrote {archive}, of {archive.stat().st_size:,} bytes.")


if __name__ == "__main__":
    main()
