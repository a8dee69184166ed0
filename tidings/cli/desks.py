"""Commands for shared addresses and delegates."""

from tidings.cli.declaring import Panel
from tidings.cli.options import Spelling
from tidings.cli.printing import Result, fields, page, say, when

panel = Panel("People and agents")
panel.group("desk", "Keep shared addresses, and say who acts for whom.")

_KINDS = {"shared": "a shared address", "absent": "a member", "left": "removed"}


def _acting(desk: Result) -> list[str]:
    def line(each: Result) -> str:
        who = f"{each['agent']} ({each['member']}'s agent)" if each["agent"] else each["member"]
        return f"{who} until {when(each['until'])}" if each["until"] else who

    return [line(each) for each in desk["acting"]]


@panel.command("desk add NAME", doing="Making the address", staff="WHO")
@panel.command("desk appoint NAME WHO...", until="WHEN")
@panel.command("desk relieve NAME WHO...")
@panel.command("delegate WHO...", until=Spelling("WHEN", required=True))
def _desk(result: Result) -> None:
    fields({"Name": result["name"], "Address": result["address"] or "none yet", "Acting": _acting(result) or "nobody"})
    if result["kind"] == "shared" and not result["acting"]:
        say(f"Nobody reads its mail. Run `tidings desk appoint {result['name']} MEMBER`.", "yellow")


@panel.command("desk list")
def _desks(result: Result) -> None:
    kind, acting = ("It is", lambda desk: _KINDS[desk["kind"]]), ("Acting", lambda desk: _acting(desk) or "nobody")
    page(result, "There is no shared address, and nobody acts for anyone.", "Name", "Address", kind, acting)
