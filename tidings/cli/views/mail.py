"""What the commands about mail print."""

from tidings.cli.shell import Result
from tidings.cli.views.print import author, count, fields, page, say, short, table, warnings, when
from tidings.cli.views.records import record


def sent(result: Result) -> None:
    if "id" not in result:
        say(f"Committed {count(len(result['ids']), 'message')}. `tidings outbox` lists what is not confirmed yet.")
        return
    say(result["id"], "bold")
    for recipient in result["recipients"]:
        if recipient["waiting_for"]:
            say(f"{recipient['address']}: {recipient['delivery']}. {_why(recipient)}")


def synced(result: Result) -> None:
    say(f"Sent {result['sent']}, ingested {result['ingested']}, held {result['held']}.")
    for problem in result["problems"]:
        say(problem["message"], "yellow")
    if chunks := result["attachments"]:
        say(
            f"Attachments: {chunks['confirmed']} of {chunks['total']} chunks are confirmed. Both sides must sync again."
        )
    if result["held"]:
        say("See what is held with `tidings held list`.")


def inbox(result: Result) -> None:
    rows = ((short(i["id"]), when(i["time"]), author(i), i["subject"], warnings(i)) for i in result["items"])
    page(result, ("Id", "Written", "From", "Subject", "Notes"), rows, "The inbox is empty.")
    if result["held"]:
        say(f"Held for your decision: {count(result['held'], 'message')}. See `tidings held list`.", "yellow")
    if result["owed"] or result["awaited"]:
        say(f"You owe {count(result['owed'], 'answer')}, and await {result['awaited']:,}. See `tidings status`.")


def outbox(result: Result) -> None:
    rows = (
        (
            short(item["id"]),
            item["title"],
            each["what"],
            each["address"],
            each["delivery"],
            each["admission"],
            _why(each),
        )
        for item in result["items"]
        for each in item["recipients"]
    )
    page(
        result, ("Id", "Subject", "What", "To", "Delivery", "Admission", "Why"), rows, "Everything has been confirmed."
    )


def status(result: Result) -> None:
    if "items" in result:
        rows = (
            (short(i["id"]), i["side"], when(i["time"]), author(i), i["title"], warnings(i)) for i in result["items"]
        )
        page(
            result, ("Id", "It is", "Written", "From", "Subject", "Notes"), rows, "You owe nothing, and await nothing."
        )
        return
    fields(("Id", result["id"]), ("Subject", result["subject"] + " (external)" * result["external"]))
    if result["expect"] != "none":
        quorum = (
            f" ({result['satisfied']} of the {result['need']} needed)"
            if result["need"] and len(result["recipients"]) > 1
            else ""
        )
        fields(("Expects", f"{result['expect']}: {result['expectation']}{quorum}"))
    fields(*(("Warning", f"superseded by {id_}") for id_ in result["superseded_by"]))
    say()
    table(
        ("To", "Delivery (the relay's word)", "Admission (their word)", "Expectation", "Evidence", "Verdict"),
        (
            (r["address"], r["delivery"], r["admission"], r["expectation"], _evidence(r), r["verdict"])
            for r in result["recipients"]
        ),
    )
    for recipient in result["recipients"]:
        if why := _why(recipient):
            say(f"{recipient['address']}: {why}")
        for name, label in (("reason", "their reason for declining"), ("verdict_reason", "the verdict's reason")):
            if recipient[name]:
                say(f"{recipient['address']}, {label}: | {recipient[name]}")


def dismissed(result: Result) -> None:
    say(f"Dismissed for {count(result['recipients'], 'recipient')} who could not be reached. Any other still gets it.")


def withdrawn(result: Result) -> None:
    say(f"It is no longer tried for {count(result['recipients'], 'recipient')}. A copy that had left may still arrive.")


def ruled(result: Result) -> None:
    accepts = result["action"] == "accept"
    say(f"Mail from {result['who']} is {'accepted' if accepts else 'refused'}.")
    if "@" in result["who"] and not result["principal"]:
        say("This workspace has not met that address yet, so check its spelling.", "yellow")
    if result["ingested"] or result["refused"]:
        say(f"From the hold: {result['ingested']} ingested, {result['refused']} refused.")


def rules(result: Result) -> None:
    why = {"explicit": "you said so", "wrote_to": "you wrote to them"}
    rows = ((rule["who"], rule["action"], why[rule["source"]]) for rule in result["items"])
    page(result, ("Who", "Action", "Because"), rows, "There are no rules, so all mail is held.")


def held_list(result: Result) -> None:
    rows = ((short(i["id"]), when(i["time"]), author(i), i["subject"], warnings(i)) for i in result["items"])
    page(result, ("Id", "Arrived", "From", "Subject (external)", "Notes"), rows, "Nothing is held.")


def held_message(result: Result) -> None:
    record(result)
    say()
    say(f"It is held. Decide with `tidings held accept {short(result['id'])}` or `tidings held refuse`.")


def decided(result: Result) -> None:
    say(f"{result['id']} is {result['admission']}. Its sender will be told.")
    if result["from"] and not result["other_holder"]:
        verb = "allow" if result["admission"] == "ingested" else "block"
        say(f"To do the same with all their mail: `tidings {verb} {result['from']}`.", "dim")


def unread(result: Result) -> None:
    rows = (
        (short(i["envelope"]), i["domain"], when(i["time"]) if i["time"] else "", i["problem"]["message"])
        for i in result["items"]
    )
    page(result, ("Envelope", "From", "Dropped", "Why"), rows, "There are none.")


def _evidence(recipient: Result) -> str:
    is_withheld = bool(recipient["evidence"]) and not recipient["evidence_readable"]
    return short(recipient["evidence"] or "") + " (not shared)" * is_withheld


def _why(recipient: Result) -> str:
    waits = f"Waiting for {recipient['waiting_for']}." if recipient["waiting_for"] else ""
    return f"{waits} {recipient['problem']['message']}".strip() if recipient["problem"] else waits
