"""The pages for making, showing and freezing views."""

from collections.abc import Iterable

from federation.core.errors import TidingsError
from node.errors import NodeCode
from node.records.vocabulary import FOLDER, FROZEN_VIEW, VIEW
from node.web.visit import Done, Json, Screen, Visit, action, page

_OFFERED = 200
"""Where there are more folders than this, a form asks for a path."""


@page("/views")
def listing(visit: Visit) -> Screen:
    found = visit.paged("list", kind=FROZEN_VIEW if visit.asked("frozen") else VIEW)
    return Screen("views", {"found": found}, is_live=True)


@page("/views/new")
def new_form(visit: Visit) -> Screen:
    return Screen("view_new", {"folders": folder_choices(visit)})


@action
def view_new(visit: Visit) -> Done:
    query: Json = visit.fields("text", "kind", "lifecycle", "owner", "folder")
    made = visit.call(
        "view_new",
        **visit.fields("title", "layout", "group_by", "key"),
        columns=visit.text("columns").replace(",", " ").split(),
        query=[query | {"at_risk": "at_risk" in visit.form}],
    )
    return Done("The view is saved.", f"/r/{made['id']}")


def show(visit: Visit, record: Json) -> Screen:
    view, mistake = None, None
    try:
        view = visit.call("view_show", id=record["id"])
    except TidingsError as error:
        if error.code not in (NodeCode.INPUT_INVALID, NodeCode.ID_AMBIGUOUS):
            raise
        mistake = error.message
    return Screen("view", {"record": record, "view": view, "mistake": mistake}, is_live=True)


@action
def view_freeze(visit: Visit) -> Done:
    made = visit.call("view_freeze", **visit.fields("id", "as_of", "key"))
    return Done("This is exactly what the view showed. Only you can see it, until you share it.", f"/r/{made['id']}")


def folder_paths(visit: Visit, ids: Iterable[str | None]) -> dict[str, str]:
    """Return the paths of those of the folders that the visitor can see, by their ids."""
    shown = (visit.maybe("show", id=id_) for id_ in dict.fromkeys(filter(None, ids)))
    return {each["id"]: f"{each['path'] or ''}/{each['title']}"[1:].replace("/", " / ") for each in shown if each}


def folder_choices(visit: Visit) -> dict[str, str] | None:
    """Return each folder's path by its id, in the order of the paths; or None if there are too many to choose from."""
    listed = visit.call("list", kind=FOLDER, limit=_OFFERED)
    if listed["next"]:
        return None
    found = {each["id"]: each for each in listed["items"] if not each["external"]}
    paths = {}
    for id_, folder in found.items():
        above = [folder]
        while above[-1]["folder"] in found:
            above.append(found[above[-1]["folder"]])
        paths[id_] = " / ".join(each["title"] for each in reversed(above))
    return dict(sorted(paths.items(), key=lambda pair: pair[1].casefold()))


def moved_between(visit: Visit, differences: Iterable[Json | None]) -> dict[str, str]:
    """Return the paths of the folders that those differences name."""
    return folder_paths(visit, (id_ for each in differences if each for id_ in each["fields"].get("folder", ())))
