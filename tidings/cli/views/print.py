"""Lines, fields and tables. Nothing here is markup: every value is printed as inert text."""

import os
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime

import typer

from tidings.cli.shell import Result
from tidings.cli.text import inert

_SHORT_ID = 16
_COLOURS = {
    "ingested": "green",
    "satisfied": "green",
    "verified": "green",
    "held": "yellow",
    "outbox": "yellow",
} | dict.fromkeys(("refused", "rejected", "expired", "refuse", "declined", "failed", "not_met"), "red")


def say(text: str = "", style: str = "") -> None:
    print(_styled(inert(text), style))


def fields(*pairs: tuple[str, str]) -> None:
    for label, value in pairs:
        print(_styled(f"{label:<10} ", "dim") + inert(value))


def _has_colour() -> bool:
    is_terminal = sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
    return not os.environ.get("NO_COLOR") and bool(is_terminal or os.environ.get("FORCE_COLOR"))


def _styled(text: str, style: str) -> str:
    """A style is `bold` or `dim`, a colour, or both."""
    if not style or not _has_colour():
        return text
    words = set(style.split())
    colour = next(iter(words - {"bold", "dim"}), None)
    return typer.style(text, fg=colour, bold="bold" in words or None, dim="dim" in words or None)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich.console import Console  # a fifth of a command's time, so only for a table
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=None, pad_edge=False, header_style="dim")
    for heading in headings:
        grid.add_column(heading, no_wrap=heading == "Id", overflow="fold")
    for row in rows:
        grid.add_row(*(Text(inert(cell), _COLOURS.get(cell, "")) for cell in row))
    width = None if sys.stdout.isatty() else 200
    Console(color_system="standard" if _has_colour() else None, width=width, markup=False, emoji=False).print(grid)


def page(result: Result, headings: Sequence[str], rows: Iterable[Sequence[str]], empty: str) -> None:
    if not result["items"]:
        say(empty)
        return
    table(headings, rows)
    if result["next"]:
        say(f"There are more: add --after {result['next']}.", "dim")


def short(id_: str) -> str:
    return id_[:_SHORT_ID]


def when(moment: str) -> str:
    try:
        return datetime.fromisoformat(moment).astimezone().strftime("%Y-%m-%d %H:%M")
    except (OverflowError, ValueError):  # a sender may claim the last second of the calendar
        return moment


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def quoted(text: str, *, marked: bool) -> None:
    """Each line of marked text has a bar before it, so none can pass for one of our own."""
    for line in text.replace("\r\n", "\n").removesuffix("\n").split("\n"):
        say("| " * marked + line.expandtabs(4))


def author(item: Result) -> str:
    who: str = item["from"] or item["author"]
    return f"{who} (by the agent {item['agent']})" if item.get("agent") else who


def warnings(item: Result) -> str:
    marks = (
        "SUSPECT" * item["suspect"],
        "ANOTHER HOLDER OF THE NAME" * item["other_holder"],
        "external" * item["external"],
        "superseded" * bool(item.get("superseded_by")),
        item.get("status", "live").removeprefix("live")
        or (item["freshness"] if item.get("freshness") in ("revised", "retracted") else ""),
        "AT RISK" * item.get("at_risk", False),
        item.get("lifecycle"),
        f"expects {item['expect']}{f': {state}' if (state := item.get('expectation')) else ''}"
        if item.get("expect") not in (None, "none")
        else "",
        "JUDGED NOT MET" * (item.get("verdict") == "not_met"),
    )
    return ", ".join(filter(None, marks))
