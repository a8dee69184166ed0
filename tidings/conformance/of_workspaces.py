"""The operations of `specs/workspaces.md`."""

from federation.core import workspaces
from federation.core.history import judge_history, reread_history
from federation.core.requests import TenureShown
from tidings.conformance.given import Given, Json


def departure(given: Given) -> Json:
    found = workspaces.departure(given.history(), given.history("branch"))
    return {"departure": found and found.name}


def tenure(given: Given) -> Json:
    history = given.history()
    if given["seen"]:
        history = judge_history(reread_history(given.each("seen")), history.entries, given["now"])
    known = given.history("known") if given["known"] else None
    keepers = workspaces.keepers(history, known)
    tenures = {
        each["domain"]: workspaces.judge_tenure(
            TenureShown.decode(each.data()), each.descriptor(), history, given["now"]
        )
        for each in map(Given, given["answers"])
        if each["domain"] in keepers
    }
    branch, is_void = workspaces.weigh(history, known, tenures)
    return {"keepers": keepers, "branch": branch and branch.head, "void": is_void}


def succession(given: Given) -> Json:
    heir, branch, owner = map(given.history, ("heir", "branch", "owner"))
    earlier = workspaces.reread_succession(given.data("earlier")) if given["earlier"] else None
    found = workspaces.judge_succession(given.data(), given["now"])
    found.require_heir(heir)
    found.require_standing(branch, owner)
    if earlier:
        found.require_no_older_than(earlier)
    return {"author": found.member.principal}
