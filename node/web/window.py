"""The window, as an agent of the person's would be given it, and its constitution."""

from node.web.visit import Done, Screen, Visit, action, page, plain_action

plain_action("dead_end", "It is tagged as a dead end, and is out of the window.")


@page("/window")
def window(visit: Visit) -> Screen:
    text = visit.asked("find")
    packet = visit.call("find", text=text) if text else visit.call("window")
    for item in packet["items"]:
        for other in packet["items"]:
            item["why"] = item["why"].replace(other["id"], f"“{other['title']}”")
    return Screen("window", {"packet": packet, "text": text}, is_live=True)


@page("/window/constitution")
def constitution(visit: Visit) -> Screen:
    return Screen("constitution", {"rules": visit.call("constitution_show"), "figures": visit.call("halts")})


@action
def constitution_apply(visit: Visit) -> Done:
    applied = visit.call("constitution_apply", text=visit.text("body"))
    return Done(f"The constitution is at version {applied['version']}.")


@action
def propose(visit: Visit) -> Done:
    [item] = visit.call("propose", ids=[visit.text("id")], kept_by=visit.typed("kept_by"))["items"]
    return Done(item["why"], problem=None if item["resident"] else item["why"])
