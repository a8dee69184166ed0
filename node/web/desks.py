"""The page of shared addresses and delegates, and the actions that share out their mail."""

from node.web.visit import Screen, Visit, page, plain_action

plain_action("claim", "You have it, and your colleagues see that.", ["id", "take"])
plain_action("release", "It is free for anyone.", ["id"])
plain_action("assign", "It is assigned.", ["id", "to", "take"])
plain_action("delegate", "They see and answer your mail until then.", ["who", "until"])
plain_action("desk_appoint", "They act for it now.", ["name", "who", "until"])
plain_action("desk_relieve", "They no longer act for it, or see its mail.", ["name", "who"])


@page("/desks")
def desks(visit: Visit) -> Screen:
    return Screen("desks", {"found": visit.call("desk_list"), "members": visit.call("member_list")["items"]})


def own_desks(visit: Visit) -> dict[str, list[str]]:
    """Return the addresses that the visitor acts for, each with the names of all who do."""
    return {
        desk["address"] or desk["name"]: [each["agent"] or each["member"] for each in desk["acting"]]
        for desk in visit.call("desk_list")["items"]
        if desk["yours"]
    }
