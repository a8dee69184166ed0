"""Says who may view, edit and manage each folder. Only today's policy counts. A link grants nothing."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Final, Literal, get_args

from federation import clock
from federation.core import cbor
from federation.service.transactions import Connection
from node.access import desks, grants, members
from node.access.desks import Appointment
from node.access.grants import Caller
from node.store.events import Origin, PolicyEvent

Level = Literal["view", "edit", "manage"]
LEVELS: Final[tuple[Level, ...]] = get_args(Level)
TOP = 0
EVERYONE = "*"


class PolicySet(PolicyEvent):
    type: Literal["policy.set"] = "policy.set"
    folder: bytes | None = None
    levels: dict[str, Level] | None = None
    """By member's name, or `*` for every member. Absent, the folder has no policy of its own."""

    def project(self, db: Connection, seq: int) -> None:
        if self.levels is None:
            db.execute("DELETE FROM policies WHERE folder = ?", (self.folder or b"",))
        else:
            db.execute("REPLACE INTO policies VALUES (?, ?)", (self.folder or b"", cbor.encode(self.levels)))


@dataclass(frozen=True)
class Governed:
    levels: dict[str, Level]
    by: int
    """The folder whose policy that is."""


class FolderTree:
    """The folders, each with the nearest policy above it, which replaces those further up."""

    def __init__(self, db: Connection) -> None:
        own = {folder: cbor.decode(levels) for folder, levels in db.rows("SELECT folder, levels FROM policies")}
        default: dict[str, Level] = {EVERYONE: "edit", members.owner(db).name: "manage"}
        self.nums: dict[bytes, int] = {}
        self._children: dict[int, list[int]] = defaultdict(list)
        for num, id_, parent in db.rows("SELECT num, id, parent FROM folders"):
            self.nums[id_] = num
            self._children[parent].append(num)
        policies = {self.nums[folder]: levels for folder, levels in own.items() if folder}
        self.governed = {TOP: Governed(own.get(b"", default), TOP)}
        for parent in self.below(TOP):
            for num in self._children.get(parent, ()):
                self.governed[num] = Governed(policies[num], num) if num in policies else self.governed[parent]

    def below(self, *folders: int) -> list[int]:
        """List those folders and all within them, each before its children."""
        found = list(folders)
        for num in found:
            found.extend(self._children.get(num, ()))
        return found


class Access:
    def __init__(self, db: Connection, caller: Caller) -> None:
        self._db = db
        self.caller = caller
        self.tree = FolderTree(db)

    @cached_property
    def desks(self) -> dict[bytes, Appointment]:
        """The desks that the caller acts for."""
        return desks.of_caller(self._db, self.caller, clock.now())

    @property
    def mailboxes(self) -> list[bytes]:
        """The principals whose mail is the caller's to deal with: its member's, and then its desks'."""
        return [self.caller.person.principal, *self.desks]

    @cached_property
    def levels(self) -> dict[int, Level]:
        """The caller's level in each folder that it can see."""
        name = self.caller.person.name
        given = ((num, each.levels.get(name) or each.levels.get(EVERYONE)) for num, each in self.tree.governed.items())
        levels: dict[int, Level] = {num: level for num, level in given if level}
        for desk in (each.desk.name for each in self.desks.values() if each.is_whole):
            for num, each in self.tree.governed.items():
                if (level := each.levels.get(desk)) and not at_least(levels.get(num), level):
                    levels[num] = level
        if self.caller.grant is None or self.caller.agent is None:
            return levels
        others = (
            self.tree.nums[folder] for agent, folder in self._scratch_folders.items() if agent != self.caller.agent
        )
        reach = set(levels) - set(self.tree.below(*others))
        for grant in grants.lineage(self._db, self.caller.grant):  # a folder may since have left a parent's reach
            if (folders := grant.terms.folders) is not None:
                reach &= set(self.tree.below(*(self.tree.nums[id_] for id_ in (self.scratch or b"", *folders))))
        return {num: levels[num] for num in reach}

    @property
    def scratch(self) -> bytes | None:
        """The agent's private folder."""
        return self._scratch_folders.get(self.caller.agent or "")

    @property
    def reads_own_mail(self) -> bool:
        """An agent that is kept to some folders sees only the mail that is in them."""
        return self.caller.terms.folders is None

    def allows(self, scope: int | None, level: Level) -> bool:
        return scope in self.levels and at_least(self.levels[scope or TOP], level)

    def viewers(self, scope: int | None) -> list[str]:
        """List the members to whom a folder's policy gives a level, and the shared addresses that it names."""
        levels = {} if scope is None else self.tree.governed[scope].levels
        people = desks.people(self._db) if EVERYONE in levels else []
        return [each.name for each in members.present(self._db) if each.name in levels or each in people]

    def stand_ins(self, scope: int | None, readers: Collection[str]) -> list[str]:
        """List the members who see a record through a desk, given its folder and the names of its readers."""
        levels = {} if scope is None else self.tree.governed[scope].levels

        def shows(each: Appointment) -> bool:
            if each.is_whole:
                return each.desk.name in readers or each.desk.name in levels
            return each.desk.name in readers and scope is None

        return [name for name, theirs in desks.actors(self._db, clock.now()).items() if any(map(shows, theirs))]

    @cached_property
    def _scratch_folders(self) -> dict[str, bytes]:
        return dict(self._db.rows("SELECT name, folder FROM agents"))


def at_least(level: Level | None, needed: Level) -> bool:
    return level is not None and LEVELS.index(level) >= LEVELS.index(needed)


def has_manager(db: Connection, levels: dict[str, Level]) -> bool:
    """Say whether a present member would manage it, by their own name or by that of a desk which is wholly theirs."""
    theirs = (each for found in desks.actors(db, clock.now()).values() for each in found if each.is_whole)
    return any(levels.get(each.desk.name) == "manage" for each in theirs) or any(
        (levels.get(each.name) or levels.get(EVERYONE)) == "manage" for each in desks.people(db)
    )


def ensure_managers(db: Connection, origin: Origin) -> None:
    """Let the owner manage each folder whose last manager has been removed."""
    tree, owner = FolderTree(db), members.owner(db).name
    for id_, num in (*tree.nums.items(), (None, TOP)):
        if (governed := tree.governed[num]).by == num and not has_manager(db, governed.levels):
            PolicySet(cause=origin, folder=id_, levels=governed.levels | {owner: "manage"}).write(db)
