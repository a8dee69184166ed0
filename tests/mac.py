"""Makes this process meet what macOS does differently, as its manual and libuv's source have it."""

import errno
import fcntl
import os
import resource
import stat
import unicodedata

import uvloop

F_GETPATH, F_FULLFSYNC, OPEN_MAX = 50, 51, 10_240


def pretend(change=setattr):
    """Return the list to which each full sync adds its file's name."""
    synced, real_fcntl, real_open, real_limit = [], fcntl.fcntl, os.open, resource.setrlimit

    def control(descriptor, command, argument=0):
        if command not in (F_GETPATH, F_FULLFSYNC):
            return real_fcntl(descriptor, command, argument)
        path = os.readlink(f"/proc/self/fd/{descriptor}")  # noqa: PTH115
        if command == F_GETPATH:
            return os.fsencode(path).ljust(len(argument), b"\0")
        synced.append(path)
        return 0

    def open_any_spelling(path, flags, *rest, **more):
        return real_open(_as_stored(path) if flags & os.O_DIRECTORY and not more else path, flags, *rest, **more)

    def set_limit(which, limits):
        if which == resource.RLIMIT_NOFILE and limits[0] > OPEN_MAX:
            raise ValueError("current limit exceeds maximum limit")
        real_limit(which, limits)

    def add_reader(loop, descriptor, *rest):
        if stat.S_ISFIFO(os.fstat(descriptor).st_mode):
            raise OSError(errno.EINVAL, "Invalid argument")
        return uvloop.loop.Loop.add_reader(loop, descriptor, *rest)

    for owner, name, value in (
        (fcntl, "F_GETPATH", F_GETPATH),
        (fcntl, "F_FULLFSYNC", F_FULLFSYNC),
        (fcntl, "fcntl", control),
        (os, "open", open_any_spelling),
        (resource, "setrlimit", set_limit),
        (uvloop.Loop, "add_reader", add_reader),
    ):
        change(owner, name, value)
    return synced


def start_with_few_files():
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))


def _as_stored(path):
    def folded(name):
        return unicodedata.normalize("NFD", name).casefold()

    stored = "/"
    for part in filter(None, os.path.abspath(path).split("/")):  # noqa: PTH100
        names = os.listdir(stored)  # noqa: PTH208
        stored += next((each for each in (part, *names) if each in names and folded(each) == folded(part)), part) + "/"
    return stored
