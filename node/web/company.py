"""The pages of the company: its members and administrators, its rules, and its audit log."""

from collections.abc import Iterator
from dataclasses import replace

from starlette.responses import Response

from node.web.visit import Done, Json, Screen, Visit, action, done, page, plain_action

plain_action("admin_add", "They are an administrator.", ["name"])
plain_action("admin_remove", "They are no longer an administrator.", ["name"])
plain_action("desk_add", "The shared address is made.", ["name", "invite"])

_TYPES = {"csv": "text/csv; charset=utf-8", "jsonl": "application/jsonl"}


@page("/company")
def company(visit: Visit) -> Screen:
    return Screen("company", {"members": visit.call("member_list")["items"], "is_admin": visit.is_administrator})


@action
def member_add(visit: Visit) -> Done:
    return _with_token(visit.call("member_add", **visit.fields("name", "invite")))


@action
def member_token(visit: Visit) -> Done:
    return _with_token(visit.call("member_token", name=visit.typed("name")))


@action
def member_remove(visit: Visit) -> Done:
    removed = visit.call("member_remove", **visit.fields("name", "to", "reason"))
    return done(removed, f"{removed['name']} is removed, and {removed['successor']} has their business.")


@page("/company/rules")
def rules(visit: Visit) -> Screen:
    return Screen("company_rules", {"rules": visit.call("company_show"), "is_admin": visit.is_administrator})


@action
def company_apply(visit: Visit) -> Done:
    applied = visit.call("company_apply", text=visit.text("body"), if_version=visit.typed("if_version"))
    counts = "Admitted from the hold: {ingested}. Refused: {refused}. Stopped on the way out: {stopped}."
    return Done(f"Version {applied['version']} is in force. {counts.format(**applied)}")


@page("/company/audit")
def audit(visit: Visit) -> Screen | Response:
    wanted = {name: visit.asked(name) for name in ("since", "until", "member")}
    if (format_ := visit.asked("format")) in _TYPES:
        named = {"Content-Disposition": f'attachment; filename="audit.{format_}"'}
        return Response("".join(_pages(visit, format=format_, **wanted)), headers=named, media_type=_TYPES[format_])
    return Screen("audit", {"found": visit.paged("audit_list", limit=100, **wanted), "is_admin": True})


def _pages(visit: Visit, **wanted: str | None) -> Iterator[str]:
    found = visit.call("audit_export", **wanted)
    yield found["text"]
    while found["next"]:
        found = visit.call("audit_export", after=found["next"], **wanted)
        yield found["text"]


def _with_token(issued: Json) -> Done:
    said = done(issued, f"Hand this token to {issued['name']} in private. It is shown only now.")
    return replace(said, secret={"token": issued["token"]})
