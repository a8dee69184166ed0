"""What the commands about members, agents and approvals print."""

import json

from tidings.cli.shell import Result
from tidings.cli.views import chain, records, window
from tidings.cli.views.print import count, fields, page, quoted, say, short, table, when


def token(result: Result) -> None:
    fields(("Name", result["name"]), ("Token", result["token"]), ("Grant", result["grant"]))
    say("The token is shown only this once. Whoever sets TIDINGS_TOKEN to it acts under that name.")


def member(result: Result) -> None:
    token(result)
    fields(("Address", result["address"] or "none yet"), ("Recovery", result["recovery_file"]))
    say("Hand over the token and the recovery file in private, and keep no copy of either.")


def agent(result: Result) -> None:
    token(result)
    say("For an MCP client's configuration:")
    print(json.dumps(result["mcp"], indent=2))


def member_removed(result: Result) -> None:
    say(f"{result['name']} is removed, with {count(result['revoked'], 'grant')}.")
    say(f"To hand over their tasks: `tidings succeed {result['name']} SUCCESSOR`.", "dim")


def members(result: Result) -> None:
    table(
        ("Name", "Address", "Agents"),
        ((i["name"], i["address"] or "", ", ".join(i["agents"])) for i in result["items"]),
    )


def grants(result: Result) -> None:
    def terms(grant: Result) -> str:
        lists = (
            f"{name}: {', '.join(map(short if name == 'folders' else str, grant[name]))}"
            for name in ("recipients", "folders", "operations", "fields")
            if grant[name]
        )
        ends = [f"until {when(grant['expires'])}"] if grant["expires"] else []
        return (
            "; ".join([grant["risk"], f"{grant['budget']} a day", *lists, *ends])
            if grant["agent"]
            else "their own rights"
        )

    rows = (
        (short(g["id"]), g["member"], g["agent"] or "", g["state"], short(g["parent"] or ""), terms(g))
        for g in result["items"]
    )
    page(result, ("Id", "Member", "Agent", "State", "From", "Terms"), rows, "No token has been issued.")


def revoked(result: Result) -> None:
    say(f"Ended {count(result['revoked'], 'grant')}." if result["revoked"] else "It had been revoked already.")


def policy(result: Result) -> None:
    table(
        ("Who", "May"),
        (("every other member" if who == "*" else who, level) for who, level in result["levels"].items()),
    )
    if result["inherited"]:
        say("That is inherited from a folder above.", "dim")


def approvals(result: Result) -> None:
    def summary(item: Result) -> str:
        return "; ".join(each["title"] for each in item["proposals"][:5]) or "; ".join(
            f"to {', '.join(each['to'])}: {each['subject'] or count(len(each['shares']), 'record')}"
            for each in item["messages"]
        )

    rows = (
        (short(i["id"]), when(i["time"]), i["agent"] or "(the gate)", i["state"], "; ".join(i["why"]), summary(i))
        for i in result["items"]
    )
    page(result, ("Id", "Asked", "Agent", "State", "Why", "What"), rows, "Nothing waits for approval.")
    if any(item["state"] == "pending" for item in result["items"]):
        say("Read one whole with `tidings approvals show ID` before you approve it.", "dim")


def approval(result: Result) -> None:
    if result["kind"] == "halt":
        window.halt(result)
        return
    fields(("Approval", result["id"]), ("Agent", result["agent"]), ("State", result["state"]))
    fields(*(("Why", why) for why in result["why"]), *(("Sent", id_) for id_ in result["records"]))
    if result["reason"]:
        fields(("Reason", result["reason"]))
    for message in result["messages"]:
        say()
        fields(("To", ", ".join(message["to"]) + ", separately" * message["separately"]))
        if message["subject"]:
            needs = f", from {message['need']}" if message["need"] else ""
            fields(("Subject", message["subject"]), ("Expects", message["expect"] + needs))
        fields(*(("Judge", name) for name in message["judges"]), *(("Relies on", id_) for id_ in message["relies_on"]))
        records.attachments(message["attachments"])
        labels = {"reply_to": "Answers", "supersedes": "Replaces", "folder": "Folder"}
        fields(*((label, message[name]) for name, label in labels.items() if message[name]))
        quoted(message["body"], marked=True)
        for shared in message["shares"]:
            say()
            fields(
                ("Shares", shared["id"] + ", and its later revisions" * message["follow"]), ("Title", shared["title"])
            )
            fields(
                *(
                    ("Facet", f"{name} = {json.dumps(value, ensure_ascii=False)}")
                    for name, value in shared["facets"].items()
                )
            )
            fields(*(("Source", each) for each in shared["sources"]), *(("Link", each) for each in shared["links"]))
            quoted(shared["body"], marked=True)


def rule_file(result: Result) -> None:
    print(result["text"], end="")


def trial(result: Result) -> None:
    rows = (
        (
            short(i["id"] or ""),
            i["from"] or "",
            i["subject"] or "",
            i["was"] or "",
            i["action"],
            str(i["rule"] or "none"),
            ", ".join(i["seen_by"]) if i["action"] == "accept" else "",
        )
        for i in result["items"]
    )
    page(
        result,
        ("Id", "From", "Subject (external)", "Was", "Would", "By rule", "Seen by"),
        rows,
        "The rules are valid. There is no mail to try them on.",
    )


def applied(result: Result) -> None:
    say(f"Version {result['version']} of your rules is in force, with {count(result['rules'], 'rule')}.")
    if result["ingested"] or result["refused"]:
        say(f"From the hold: {result['ingested']} ingested, {result['refused']} refused.")


def exported(result: Result) -> None:
    if "dir" in result:
        say(f"Wrote {count(len(result['items']), 'file')} in {result['dir']}. They are not encrypted.")
        return
    if "records" in result:
        chain.chain_exported(result)
        return
    say(f"Wrote {result['file']}, and verified its {count(result['events'], 'event')}. It is not encrypted.")
    say(f"Read it with `tidings list --home {result['file']}`.", "dim")
