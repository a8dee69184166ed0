"""Another implementation, behind the line protocol of `specs/conformance.md`."""

import asyncio
import json
import os
import signal
from contextlib import suppress
from typing import Self

from federation.core import limits
from federation.core.errors import TidingsError
from node.errors import NodeCode
from tidings.conformance.vectors import Json

SILENCE_SECONDS = 10
_SILENCES = 3


class Adapter:
    """Its process is started again after a fault, but not after a few silences, or the run would take hours."""

    def __init__(self, command: list[str]) -> None:
        self._command, self._runner = command, asyncio.Runner()
        self._process: asyncio.subprocess.Process | None = None
        self._asked = self._silences = 0
        self._has_written = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._runner:
            self._runner.run(self._stop())

    def ask(self, operation: str, given: Json) -> Json:
        if self._asked >= _SILENCES and not self._has_written:
            return {"fault": f"it was not asked, having written nothing in {_SILENCES} starts"}
        if self._silences >= _SILENCES:
            return {"fault": f"it was not asked, after {_SILENCES} silences in a row"}
        self._asked += 1
        answer = self._runner.run(self._exchange({"id": self._asked, "operation": operation, "input": given}))
        if "fault" in answer:
            self._runner.run(self._stop())
        return answer

    async def _exchange(self, request: Json) -> Json:
        process = self._process = self._process or await self._start()
        assert process.stdin and process.stdout
        try:
            async with asyncio.timeout(SILENCE_SECONDS):
                process.stdin.write(json.dumps(request).encode() + b"\n")
                line = await process.stdout.readline()
                status = None if line else await process.wait()
            self._silences, self._has_written = 0, self._has_written or bool(line)
            if not line:
                return {"fault": f"the adapter ended, with status {status}"}
        except TimeoutError:
            self._silences += 1
            return {"fault": f"the adapter was silent for {SILENCE_SECONDS} seconds (it must flush each line)"}
        except ValueError:
            return {"fault": "the adapter wrote a line of more than a mebibyte"}
        with suppress(ValueError, RecursionError):
            match json.loads(line):
                case {"id": int(id_), **answer} if id_ == request["id"] and answer.keys() in ({"result"}, {"error"}):
                    return {str(name): value for name, value in answer.items()}
        wrote = line[:200].decode(errors="replace").strip()
        return {
            "fault": f"the adapter wrote {wrote!r}, and not the id {request['id']} with one other key, result or error"
        }

    async def _start(self) -> asyncio.subprocess.Process:
        pipe = asyncio.subprocess.PIPE
        try:
            return await asyncio.create_subprocess_exec(
                *self._command, stdin=pipe, stdout=pipe, limit=limits.MIB, start_new_session=True
            )
        except OSError as error:
            raise TidingsError(
                NodeCode.INPUT_INVALID, f"The adapter {self._command[0]!r} cannot be started: {error.strerror}."
            ) from None

    async def _stop(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # with its children, if it is a script
            await process.communicate()
