"""The ways in which a call reaches a workspace. All run in this process, so that its CPU time is the whole cost.

Each `ready` does all that need not be timed, and returns the function that makes the call.
The command line is timed without the start of Python, which would hide any growth.
"""

import asyncio
import http.client
import io
import json
import os
import threading
from contextlib import closing, contextmanager, redirect_stderr, redirect_stdout
from functools import cache, partial
from unittest import mock
from urllib.parse import urlencode

import typer

from benchmarks.workspaces.story import PASSPHRASE
from federation.service.running import Listen
from node import Workspace
from node.api import http_server
from node.api.calls import Calls
from node.custody.passphrase import Passphrases
from tidings.cli.declaring import COMMANDS
from tidings.cli.shell import invocation
from tidings.demo.stage import free_ports
from tidings.main import commands


class Surfaces:
    def __init__(self, story, stack):
        self._story, self._stack, self._workspaces, self._cookies = story, stack, {}, {}
        self._port = stack.enter_context(_serving(story.home))

    def ready(self, surface, operation, arguments, token, home):
        return getattr(self, f"_{surface.replace(' ', '_').lower()}")(operation, arguments, token, home)

    def page(self, address, token):
        if (token := token or self._story.tokens["administrator"]) not in self._cookies:
            form = {"Content-Type": "application/x-www-form-urlencoded"}
            response, _ = self._request("POST", "/sign-in", urlencode({"token": token}), form, expected=303)
            self._cookies[token] = response.getheader("Set-Cookie").partition(";")[0]
        return partial(self._request, "GET", address, None, {"Cookie": self._cookies[token]})

    def _python(self, operation, arguments, token, home):
        if (home, token) not in self._workspaces:
            made = Workspace(home, token=token, passphrase=PASSPHRASE)
            self._workspaces[home, token] = self._stack.enter_context(made)
        return lambda: _require_whole(self._workspaces[home, token].call(operation, **arguments))

    def _http(self, operation, arguments, token, _):
        remote = Workspace(url=f"http://127.0.0.1:{self._port}", token=token or self._story.tokens["administrator"])
        return lambda: _require_whole(remote.call(operation, **arguments))

    def _mcp(self, operation, arguments, token, _):
        call = {"name": "call", "arguments": {"operation": operation, "arguments": arguments}}
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        headers["Accept"] = "application/json, text/event-stream"

        def use():
            _require_whole(json.loads(self._request("POST", "/mcp", body, headers)[1])["result"]["structuredContent"])

        return use

    def _command_line(self, operation, arguments, token, home):
        line = [*_typed(operation, arguments), "--home", str(home)]
        settings = {"TIDINGS_PASSPHRASE": PASSPHRASE, **({"TIDINGS_TOKEN": token} if token else {})}

        def run():
            invocation.as_json = False
            with (
                mock.patch.dict(os.environ, settings),
                mock.patch("sys.stdin", io.TextIOWrapper(io.BytesIO())),
                redirect_stdout(said := io.StringIO()),
                redirect_stderr(said),
            ):
                if _commands().main(line, standalone_mode=False, prog_name="tidings"):
                    raise AssertionError(f"tidings {' '.join(line)} failed: {said.getvalue()}")

        return run

    def _request(self, method, path, body, headers, expected=200):
        with closing(http.client.HTTPConnection("127.0.0.1", self._port)) as connection:
            connection.request(method, path, body, headers)
            data = (response := connection.getresponse()).read()
        if response.status != expected:
            raise AssertionError(f"{path} gave {response.status}: {data[-2000:]}")
        return response, data


def _require_whole(result):
    if result.get("error"):
        raise AssertionError(result["error"])


def _typed(operation, arguments):
    """Spell a call as its own command, if that takes each argument as plain words. Otherwise use `tidings call`."""
    root = _commands()
    for declared in (each for each in COMMANDS if each.operation == operation):
        command = root
        for word in declared.words:
            command = command.commands[word]
        known, line = {each.name: each for each in command.params}, list(declared.words)
        is_plain = all(name in known and _is_plain(value) for name, value in arguments.items())
        if is_plain and all(name in arguments for name, each in known.items() if each.required):
            for name in (name for name in known if name in arguments):
                flag = [each for each in known[name].opts[:1] if each.startswith("--")]
                for value in arguments[name] if isinstance(arguments[name], list) else [arguments[name]]:
                    line += flag if value is True else [*flag, str(value)]
            return line
    return ["call", operation, json.dumps(arguments)]


def _is_plain(value):
    return all(
        isinstance(each, str | int) and "\n" not in str(each)
        for each in (value if isinstance(value, list) else [value])
    )


@cache
def _commands():
    return typer.main.get_command(commands())


@contextmanager
def _serving(home):
    [port], loop, ready, stop = free_ports(1), asyncio.new_event_loop(), threading.Event(), asyncio.Event()

    async def serve():
        try:
            async with http_server.listening(Calls(home, Passphrases(PASSPHRASE)), Listen("127.0.0.1", port)):
                ready.set()
                await stop.wait()
        finally:
            ready.set()

    (thread := threading.Thread(target=loop.run_until_complete, args=[serve()])).start()
    ready.wait()
    try:
        yield port
    finally:
        loop.call_soon_threadsafe(stop.set)
        thread.join()
        loop.close()
