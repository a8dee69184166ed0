"""Makes a process kill itself at a chosen step of its work on files."""

import itertools
import os
import signal
import sys

import apsw


def kill_at(point):
    """Send this process SIGKILL just before its nth change to a file, by SQLite or by Python. Keep the result."""
    steps = itertools.count(1)

    def step():
        if next(steps) == point:
            os.kill(os.getpid(), signal.SIGKILL)

    def counted(method):
        return lambda *arguments: (step(), method(*arguments))[1]

    class File(apsw.VFSFile):
        xWrite, xSync, xTruncate = map(counted, (apsw.VFSFile.xWrite, apsw.VFSFile.xSync, apsw.VFSFile.xTruncate))

    class System(apsw.VFS):
        xDelete = counted(apsw.VFS.xDelete)

        def xOpen(self, name, flags):
            return File("unix", name, flags)

    sys.addaudithook(lambda event, _: step() if event in ("os.rename", "os.remove") else None)
    return System("killing", "unix", makedefault=True)
