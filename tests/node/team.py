"""A workspace with no domain, and those who work in it."""

import shutil
import subprocess
from contextlib import closing

import apsw

from node import Workspace
from tests.world import query


class Caller:
    def __init__(self, team, token=None, **issued):
        self.token, self.workspace = token, Workspace(team.home, token=token)
        self.call = self.workspace.call
        vars(self).update(issued)
        team.callers.append(self)

    def new(self, kind="note", title="Title", **fields):
        return self.call("new", kind=kind, title=title, **fields)["id"]

    def show(self, id_, **how):
        return self.call("show", id=id_, **how)

    def titles(self, operation="list", **how):
        return [item["title"] for item in self.call(operation, **how)["items"]]


class Team:
    """`ann` owns the home."""

    def __init__(self, home):
        self.home, self.callers = home, []
        self.ann = Caller(self)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for caller in self.callers:
            caller.workspace.close()

    def found(self):
        self.ann.call("init", name="ann")
        return self

    def copy(self, home):
        self.__exit__()
        shutil.copytree(self.home, home)
        return Team(home)

    def member(self, name):
        return Caller(self, **self.ann.call("member_add", name=name))

    def agent(self, name, of=None, **terms):
        return Caller(self, **(of or self.ann).call("agent_add", name=name, **terms))

    def rows(self, sql, values=()):
        return query(self.home / "workspace.db", sql, values)

    def state(self):
        """Every row and every other file."""
        with closing(apsw.Connection(str(self.home / "workspace.db"))) as db:
            names = db.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall()
            tables = {name: db.execute(f"SELECT * FROM {name}").fetchall() for (name,) in names}
        others = (path for path in self.home.rglob("*") if ".db" not in path.name and path.parent.name != "run")
        return tables | {path: path.read_bytes() for path in others if path.is_file()}


def files_with(folder, text):
    """In another process: to close a database's file here would let go of SQLite's locks on it."""
    found = subprocess.run(["grep", "-rlaFe", text, folder], capture_output=True, text=True)
    assert found.returncode in (0, 1) or "No such file" in found.stderr, found.stderr
    return found.stdout.splitlines()
