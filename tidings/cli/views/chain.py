"""What the commands about references, reliance and chains print."""

from tidings.cli.shell import Result
from tidings.cli.views.print import author, count, fields, say, short, table, warnings, when
from tidings.cli.views.records import found

_DEEPEST = 20


def grounds(result: Result) -> None:
    if result["mermaid"]:
        print(result["mermaid"], end="")
        return
    first = result["items"][0]
    say(_described(first), _style(first))
    _tree(first["id"], result, is_behind=True)


def impact(result: Result) -> None:
    if result["items"]:
        say("A change to it would put these at risk:")
        _tree(result["items"][0]["by"], result, is_behind=False)
    else:
        say("Nothing that you can see relies on it.")
    if told := dict.fromkeys([*result["to"], *(each for item in result["items"] for each in item["to"])]):
        say(f"These would be told: {', '.join(told)}.")


def reference(result: Result) -> None:
    print(result["ref"])


def checked(result: Result) -> None:
    say(
        result["freshness"] + ", and at risk" * result["at_risk"],
        "green" if result["freshness"] == "current" and not result["at_risk"] else "bold red",
    )


def newly_at_risk(result: Result) -> None:
    found(result, "No source has changed since the last scan.")


def saved_files(result: Result) -> None:
    for file in result["items"]:
        say(f"{file['path']} ({count(file['size'], 'byte')})")


def chain_exported(result: Result) -> None:
    say(f"Wrote {result['file']}, with {count(result['records'], 'record')}. It is not encrypted.")
    say(f"Anyone can check it, offline, with `tidings verify {result['file']}`.", "dim")


def chain_verified(result: Result) -> None:
    def notes(item: Result) -> str:
        marks = (item["freshness"].removeprefix("current"), "AT RISK" * item["at_risk"], "SUSPECT" * item["suspect"])
        return ", ".join(filter(None, marks))

    rows = ((short(i["id"]), i["kind"], i["from"] or "", i["title"], i["signed_by"], notes(i)) for i in result["items"])
    table(("Id", "Kind", "By", "Title", "Signed by", "Notes"), rows)
    say()
    fields(
        ("Exported", f"{when(result['time'])} by {result['exporter']['address'] or result['exporter']['principal']}")
    )
    signers = (result["exporter"], *result["signers"])
    keys = dict.fromkeys((each["address"].partition("@")[2], each["authority"]) for each in signers if each["address"])
    fields(*(("Domain", f"{domain} has the authority key {key}") for domain, key in keys))
    checks = f"{count(result['signatures'], 'foreign signature')} and {count(result['receipts'], 'receipt')}"
    say(f"The chain is sound: its seal, {checks} hold.", "green")
    say("Compare each authority key with the one that its domain publishes. The file cannot vouch for those.", "dim")


def _tree(top: str, result: Result, *, is_behind: bool) -> None:
    """Each record is drawn where it was first reached, and is only named wherever else a link leads to it."""
    items = {item["id"]: item for item in result["items"]}
    near, far = ("source", "target") if is_behind else ("target", "source")
    links: dict[str, list[Result]] = {}
    for link in result["links"]:
        links.setdefault(link[near], []).append(link)

    def below(id_: str, stem: str) -> list[tuple[Result, str, bool]]:
        if is_behind:
            _notes(items[id_], stem + ("│  " if id_ in links else "   "))
        return [(link, stem, place == 0) for place, link in enumerate(reversed(links.get(id_, [])))]

    waiting = below(top, "")
    while waiting:
        link, stem, is_last = waiting.pop()
        stale = " an earlier version of" * (link["freshness"] == "revised")
        start = f"{stem}{'└─' if is_last else '├─'} " + f"{link['relation'].replace('_', ' ')}{stale} " * is_behind
        item = items.get(link[far])
        if item and (item["by"], item["relation"]) == (link[near], link["relation"]):
            say(start + _described(item), _style(item))
            waiting += below(item["id"], stem + ("   " if is_last else "│  ") * (item["depth"] < _DEEPEST))
        else:
            say(f"{start}{short(link[far])}, which is shown elsewhere", "dim")
    if result["more"]:
        say("There is more: raise --limit.", "dim")


def _notes(item: Result, stem: str) -> None:
    for source in item["sources"]:
        say(f"{stem}relies on {source.partition(',')[0]}")
    if item["source_changed"]:
        say(f"{stem}a file or a commit that it relies on has changed", "red")
    if item["reaffirmed"]:
        say(f"{stem}reaffirmed: {item['reaffirmed']}", "dim")


def _described(item: Result) -> str:
    """The title comes last, so that none can pass for a warning."""
    notes = f" [{marks}]" if (marks := warnings(item)) else ""
    return f"{item['kind']} {short(item['id'])} by {author(item)}{notes}: {item['title']}"


def _style(item: Result) -> str:
    return "red" if item["at_risk"] or item["freshness"] != "current" else ""
