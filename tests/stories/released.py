"""The released version as one party to a story: its directory, its relay and its node."""

import json
import subprocess
import sys
from contextlib import suppress

from federation import TidingsError
from tests.world import PASSPHRASE

_CALLER = """
import functools, json, sys
sys.path.insert(0, sys.argv[1])
from federation import TidingsError
from node import Workspace
opened = functools.cache(lambda home, token: Workspace(home, token=token, passphrase=sys.argv[2]))
for line in sys.stdin:
    home, token, operation, arguments = json.loads(line)
    try:
        answer = {"result": opened(home, token).call(operation, **arguments)}
    except TidingsError as error:
        answer = {"refused": [error.code, error.message]}
    print(json.dumps(answer), flush=True)
"""


class Release:
    def __init__(self, source):
        self.how = {"afresh": True, "prelude": f"import sys; sys.path.insert(0, {str(source)!r})"}
        line = [sys.executable, "-P", "-c", _CALLER, source, PASSPHRASE]
        self._process = subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def close(self):
        with suppress(BrokenPipeError), self._process:
            pass

    def serve(self, domain):
        """Make the domain again, and have all its daemons be the release's."""
        domain.folder.path.rename(domain.world.folder / f"{domain.name}-unused")
        domain.cli("init", domain.name, "--url", domain.url, **self.how)
        for other in (each for each in domain.world.domains if each is not domain):
            domain.cli("peer", "add", other.name, other.url, **self.how)
        start = domain.directory.start
        domain.directory.start = lambda wait=True: start(wait, **self.how)
        domain.invite = lambda name=None: domain.cli("invite", name, **self.how)["invite"]

    def stop_serving(self, domain):
        """Upgrade the domain's daemons."""
        domain.directory.stop()
        del domain.directory.start, domain.invite
        domain.directory.start()

    def take_over(self, person, token=None):
        """Have the release answer every call on a home."""

        def call(operation, **arguments):
            print(
                json.dumps([person.home, token, operation, arguments], default=str),
                file=self._process.stdin,
                flush=True,
            )
            answer = json.loads(self._process.stdout.readline())
            if "refused" in answer:
                raise TidingsError(*answer["refused"])
            return answer["result"]

        person.call = call
        return person
