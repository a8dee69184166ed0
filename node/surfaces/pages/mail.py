"""The inbox, what was sent, threads, composing, and attachments."""

import base64
from collections.abc import Iterator
from functools import partial
from urllib.parse import quote

from starlette.datastructures import UploadFile
from starlette.responses import Response, StreamingResponse

from federation.core import limits
from federation.core.errors import TidingsError
from node.errors import NodeCode, incomplete
from node.store.vocabulary import FOLDER, FROZEN_VIEW, RUN, VIEW
from node.surfaces import transfer
from node.surfaces.pages.visit import Done, Json, Page, Visit, action, done, page, plain_actions

_OBLIGATIONS = 6
_OPENED = 20
_PICKS = 12

plain_actions(
    ack="You have acknowledged it.",
    decline="You have declined it.",
    close="Its recipients are told that it is no longer needed.",
)


@page("/")
def inbox(visit: Visit) -> Page:
    found = visit.paged("inbox")
    threads: dict[str, list[Json]] = {}
    for item in found["items"]:
        threads.setdefault(item["thread"], []).append(item)
    sides = {} if found["newer"] else {side: _open(visit, side) for side in ("owed", "awaited")}
    return Page("inbox", {"found": found, "threads": threads.values(), "sides": sides}, is_live=True)


@page("/requests/{side}")
def requests(visit: Visit, side: str) -> Page:
    return Page("requests", {"side": side, "found": visit.paged("obligations", side=side)}, is_live=True)


@page("/sent")
def sent(visit: Visit) -> Page:
    is_outbox = bool(visit.asked("unconfirmed"))
    found = visit.paged("outbox", limit=25) if is_outbox else visit.paged("list", among="sent", limit=25)
    statuses = {item["id"]: item if is_outbox else visit.maybe("status", id=item["id"]) for item in found["items"]}
    return Page("sent", {"found": found, "statuses": statuses, "is_outbox": is_outbox}, is_live=True)


def thread(visit: Visit, message: Json) -> Page:
    """The messages nearest to this one are opened. Those that were sent separately are shown as one."""
    items = visit.call("thread", id=message["id"])["items"]
    place = [each["id"] for each in items].index(message["id"])
    nearest = sorted(range(len(items)), key=lambda number: abs(number - place))[:_OPENED]
    entries: dict[int, Json] = {}
    copies: set[str] = set()
    for number in (*nearest, *(each for each in range(len(items)) if each not in nearest)):
        if (id_ := items[number]["id"]) in copies:
            continue
        if number not in nearest:
            entries[number] = {"item": items[number]}
            continue
        status = visit.maybe("status", id=id_)
        copies |= {each["message"] for each in status["recipients"]} if status else set()
        entries[number] = {"item": visit.call("show", id=id_), "status": status}
    return Page("thread", {"message": message, "entries": [entries[each] for each in sorted(entries)]}, is_live=True)


@page("/compose")
def compose(visit: Visit) -> Page:
    about = {name: visit.call("show", id=id_) for name in ("reply_to", "supersedes") if (id_ := visit.asked(name))}
    rules = visit.call("rules_list", limit=200)["items"]
    known = [each["who"] for each in rules if each["action"] == "accept" and "@" in each["who"]]
    known += [each["name"] for each in visit.call("member_list")["items"]]
    return Page("compose", {"about": about, "known": known, "picks": picks(visit, "share", "relies_on")})


def picks(visit: Visit, *fields: str) -> list[Json]:
    """Records to choose from: those that are named already, and then the newest."""
    named = dict.fromkeys(id_ for name in fields for id_ in (*visit.query.getlist(name), *visit.ticked(name)))
    chosen = list(filter(None, (visit.maybe("show", id=id_) for id_ in list(named)[: limits.REFERENCES])))
    newest = visit.call("list", among="records", limit=_PICKS)["items"]
    usual = [each for each in newest if each["kind"] not in (FOLDER, VIEW, FROZEN_VIEW, RUN)]
    return list({each["id"]: each for each in (*chosen, *usual)}.values())


@action
def send(visit: Visit) -> Done:
    """Files are uploaded first, so that a refusal loses none."""
    kept = (str(each).partition(" ") for each in visit.form.getlist("uploaded"))
    visit.uploads = [{"upload": upload, "name": name} for upload, _, name in kept]
    for file in visit.form.getlist("attach"):
        if isinstance(file, UploadFile) and file.filename:
            visit.uploads.append(transfer.upload_open(visit.call, file.file, file.filename, file.size or 0))
    expect = visit.typed("expect")
    result = visit.call(
        "send",
        **{name: visit.typed(name) for name in ("to", "subject", "key")},
        **{name: visit.asked(name) or visit.typed(name) for name in ("reply_to", "supersedes")},
        **{name: visit.ticked(name) for name in ("share", "relies_on")},
        body=visit.text("body"),
        expect=expect,
        need=visit.typed("need") if expect != "none" else None,
        separately="separately" in visit.form,
        follow="follow" in visit.form and bool(visit.ticked("share")),
        attach=visit.uploads,
    )
    return done(result, "It is on its way.", f"/r/{result['id']}")


@action
def answer(visit: Visit) -> Done:
    fields = {name: visit.typed(name) for name in ("id", "title", "key")}
    return done(visit.call("answer", **fields, body=visit.text("body")), "Your answer is recorded, and on its way.")


@action
def verdict(visit: Visit) -> Done:
    fields = {name: visit.typed(name) for name in ("id", "verdict", "recipient", "reason")}
    return done(visit.call("verdict", **fields), "Your verdict is recorded, and they are told.")


@action
def withdraw(visit: Visit) -> Done:
    visit.call("withdraw", id=visit.typed("id"))
    return Done("It will not be tried again. A copy that has left may still arrive.")


@action
def dismiss(visit: Visit) -> Done:
    visit.call("dismiss", id=visit.typed("id"))
    return Done("It is off the list.")


@page("/files/{id}")
def download(visit: Visit, id_: str) -> Response:
    """Always as a download, and never as what it claims to be."""
    match [each for each in visit.call("attachment_list", id=id_)["items"] if each["id"] == id_]:
        case [file, *_] if not file["complete"]:
            raise incomplete(file["name"], file["received"], file["size"])
        case [file, *_]:
            name = quote(transfer.safe_name(file["name"]), safe="")
            headers = {
                "Content-Disposition": f"attachment; filename*=UTF-8''{name}",
                "Content-Length": str(file["size"]),
            }
            return StreamingResponse(_pieces(visit, id_), headers=headers, media_type="application/octet-stream")
    raise TidingsError(NodeCode.NOT_FOUND, "There is no such file.")


def _pieces(visit: Visit, id_: str) -> Iterator[bytes]:
    read, offset = partial(visit.call_alone, "attachment_read", id=id_, length=limits.CHUNK_BYTES), 0
    while offset is not None:
        piece = read(offset=offset)
        yield base64.b64decode(piece["data"])
        offset = piece["next"]


def _open(visit: Visit, side: str) -> list[Json]:
    items: list[Json] = visit.call("obligations", side=side, limit=_OBLIGATIONS)["items"]
    return [item | {"progress": visit.maybe("status", id=item["id"]) if side == "awaited" else None} for item in items]
