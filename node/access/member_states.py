"""Whether this home speaks for a member.

| State | Means | Ends with |
|---|---|---|
| active | it sends, collects and replaces keys | |
| arriving | an adoption, restore or recovery has not been taken by the directory yet | that command again |
| behind | another copy of this home has taken a later turn | `takeover` |
| ejected | a package speaks for the member, or soon will | `eject --cancel` |
| fenced | someone else has replaced its keys, or moved it | `keys revoke`, `keys recover` or `takeover` |
| removed | the member left under format 1, which stopped their principal | the next check, if their keys are here |
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from federation.core.errors import TidingsError
from federation.service.transactions import Connection
from node.errors import NodeCode

if TYPE_CHECKING:
    from node.installation.spool import Source

Activity = Literal["active", "arriving", "behind", "ejected", "fenced", "removed"]

_REFUSALS: dict[Activity, tuple[NodeCode, str]] = {
    "arriving": (
        NodeCode.CHANGE_UNFINISHED,
        "The `adopt`, `restore` or `keys recover` that made this home was interrupted. Run it again.",
    ),
    "behind": (
        NodeCode.HOME_BEHIND,
        "This home is behind: it is a copy or an old snapshot, and another has sent or collected mail for you since. "
        "It has stopped, so that no mail is split between the two. Use the other if you still have it. To go on "
        "here, run `tidings takeover`. If you know of no other, your keys are stolen: run `tidings keys recover`.",
    ),
    "ejected": (
        NodeCode.EJECTED,
        "This workspace was ejected, and can only be read. Use the home that adopted it, or `tidings eject --cancel`.",
    ),
    "removed": (NodeCode.DENIED, "This member has been removed from the workspace."),
    "fenced": (
        NodeCode.FENCED,
        "The keys in this home are no longer the active ones, so it has stopped. If it is an old snapshot, run "
        "`tidings takeover`. Otherwise, unless you restored, recovered or took over elsewhere, someone has stolen "
        "them: run `tidings keys recover --recovery-file FILE`.",
    ),
}


@dataclass(frozen=True)
class MemberState:
    state: Activity
    recoveries: int
    position: int
    package: bytes | None
    attestation: bytes | None
    binding: bytes | None
    due: float
    origin: str | None
    scanned: int
    frontier: bytes
    unproven: int | None


def of(db: Connection, member: bytes) -> MemberState:
    return MemberState(*db.execute("SELECT * FROM member_states WHERE member = ?", (member,)).get[1:])


def activity(db: Connection, member: bytes) -> Activity:
    state: Activity = db.execute("SELECT state FROM member_states WHERE member = ?", (member,)).get
    return state


def update(db: Connection, member: bytes, **columns: object) -> None:
    db.execute("INSERT INTO member_states (member) VALUES (?) ON CONFLICT DO NOTHING", (member,))
    changes = ", ".join(f"{name} = :{name}" for name in columns)
    db.execute(f"UPDATE member_states SET {changes} WHERE member = :member", {"member": member, **columns})


def only_active(db: Connection, sources: list["Source"]) -> list["Source"]:
    return [source for source in sources if activity(db, source.recipient) == "active"]


def refusal(state: Activity) -> TidingsError:
    return TidingsError(*_REFUSALS[state])


def why_stopped(db: Connection, member: bytes) -> TidingsError | None:
    """Say why the member is stopped, if that is by what was done somewhere else."""
    return refusal(state) if (state := activity(db, member)) in ("behind", "fenced") else None


def require_active(db: Connection, member: bytes, *also: Activity) -> None:
    """Raise unless the member is active, or in one of the other states. What a fenced home may do, one behind may."""
    if (state := activity(db, member)) not in ("active", *also) and not (state == "behind" and "fenced" in also):
        raise refusal(state)


def hurry(db: Connection) -> None:
    """Make the check on each member's history due now."""
    db.execute("UPDATE member_states SET due = 0")
