"""What a call costs: its CPU time; or a count of its work, which is the same however busy the machine is."""

import gc
import sys
import threading
import time
from contextlib import contextmanager

import apsw

_STEPS = 50
_CALL = 10
"""A call in Python takes about as long as this many steps of SQLite's machine."""


class CpuTime:
    unit, repeats = "ms", 2

    @contextmanager
    def installed(self):
        yield

    def __call__(self, call):
        gc.disable()
        try:
            start = time.process_time()
            call()
            return (time.process_time() - start) * 1000
        finally:
            gc.enable()


class Work:
    """It counts SQLite's steps, and Python's calls in this thread and in those that start while it is installed."""

    unit, repeats = "thousand steps", 1

    def __init__(self):
        self.steps = self.calls = 0

    @contextmanager
    def installed(self):
        apsw.connection_hooks.append(self._watch)
        threading.setprofile(self._count_call)
        try:
            yield
        finally:
            threading.setprofile(None)
            apsw.connection_hooks.remove(self._watch)

    def __call__(self, call):
        self.steps = self.calls = 0
        sys.setprofile(self._count_call)
        try:
            call()
        finally:
            sys.setprofile(None)
        return (self.steps + _CALL * self.calls) / 1000

    def _watch(self, db):
        db.set_progress_handler(self._count_steps, _STEPS, id=self)

    def _count_steps(self):
        self.steps += _STEPS
        return False  # the statement goes on

    def _count_call(self, frame, event, _):
        self.calls += event == "c_call" or (event == "call" and frame.f_code.co_name != "_count_steps")
