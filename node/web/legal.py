"""The administrators' page of legal holds and retention."""

from node.web.visit import Done, Screen, Visit, action, page, plain_action

plain_action(
    "legal_hold_add",
    "The hold is placed. Nothing that it covers can be destroyed.",
    ["correspondent", "member", "folder", "since", "until", "reason"],
)
plain_action("legal_hold_release", "The hold is released.")
plain_action("retention_remove", "The rule is removed.")


@page("/retention")
def retention(visit: Visit) -> Screen:
    holds, rules = visit.call("legal_hold_list")["items"], visit.call("retention_list")["items"]
    wanted = {name: visit.asked(name) for name in ("period", "correspondent", "folder", "reason")}
    tried = _add(visit, wanted, dry_run=True) if wanted["period"] else None
    return Screen("retention", {"holds": holds, "rules": rules, "wanted": wanted, "tried": tried, "is_admin": True})


@action
def retention_add(visit: Visit) -> Done:
    """Add the rule that the page has just tried."""
    _add(visit, visit.fields("period", "correspondent", "folder", "reason"), dry_run=False)
    return Done("The rule is added, and takes effect within the hour.", "/retention")


def _add(visit: Visit, rule: dict[str, str | None], *, dry_run: bool) -> dict[str, object]:
    return visit.call("retention_add", **rule, dry_run=dry_run)
