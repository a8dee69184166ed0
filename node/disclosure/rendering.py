"""The readable files of a disclosure. They need no network and no script, and users' text is only ever text in them.

`verify` makes them again from the data and compares, so that a page cannot show other words than were signed. Any
change to what this module writes is therefore a new `exhibits.FORMAT`.
"""

import csv
import html
import io
import json
import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from federation.core.ids import cid
from federation.core.units import Closure, Correction, Evidence, Message, Revision
from node.disclosure.exhibits import INDEX, TABLE, Cover, DisclosedItem, KeptWords, Occurrence, Volume, page_path
from node.fields import moment
from node.store.spreadsheets import without_formulas

_HEAD = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{}</title><style>
body {{ font: 16px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem }}
table {{ border-collapse: collapse }} th, td {{ text-align: left; vertical-align: top; padding: .1rem 1rem .1rem 0 }}
article {{ border: 1px solid #999; padding: 0 1rem; margin: 1rem 0 }} bdi, pre {{ overflow-wrap: anywhere }}
pre {{ font: inherit; white-space: pre-wrap; background: #f3f3f3; padding: .5rem; overflow: hidden }}
strong {{ color: #a00 }} small {{ color: #555 }}
</style></head><body>
"""
_END = "</body></html>\n"
_COUNTED = {"unadmitted": "Held or refused"}
_COLUMNS = ("exhibit", "thread", "date", "kind", "from", "to", "subject", "state", "attachments", "page", "id")
# Controls, and the characters that make text read in another order than it was written.
_HIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def of_cover(cover: Cover, parts: int) -> dict[str, bytes]:
    facts: dict[str, str | list[str]] = {
        "Mail": cover.selection,
        "Correspondents": cover.correspondents,
        "Reason": cover.reason,
        "Made": f"{moment(cover.time)} by {cover.by}",
        "Caution": cover.cautions or [],
        **{_COUNTED.get(name, name.capitalize()): f"{count:,}" for name, count in sorted(cover.counts.items())},
    }
    index = (
        f"{_HEAD.format('Disclosure')}<h1>Disclosure</h1>\n{_facts(facts)}"
        f'<p>All times are in UTC. <a href="{TABLE}">{TABLE}</a> lists every exhibit. To check that nothing here has '
        "been altered, added or removed, run <code>tidings verify</code> on this folder.</p>\n<h2>Threads</h2>\n"
    )
    heading = "<table><tr><th>Thread</th><th>Began</th><th>From</th><th>Subject</th></tr>\n"
    index += heading if parts else f"<p>No mail matches.</p>{_END}"
    return {INDEX: index.encode(), TABLE: b"\xef\xbb\xbf" + _csv([_COLUMNS])}


def of_volume(volume: Volume, part: int, parts: int) -> dict[str, bytes]:
    path, index = page_path(part), []
    turns = (("Previous page", part - 1), ("Next page", part + 1))
    links = "".join(f' | <a href="../{page_path(to)}">{name}</a>' for name, to in turns if 0 < to <= parts)
    navigation = f'<p>Page {part} of {parts} | <a href="../{INDEX}">Index</a>{links}</p>\n'
    page = [_HEAD.format(f"Disclosure, page {part}"), navigation]
    for place, (thread, grouped) in enumerate(groupby(volume.exhibits, lambda each: each.thread)):
        exhibits = list(grouped)
        first, goes_on = exhibits[0], volume.continues and not place
        title = _text(_subject(first))
        page += [f'<h2 id="t{thread}">Thread {thread}{", continued" * goes_on}: {title}</h2>\n']
        page += map(_exhibit, exhibits)
        if not goes_on:
            cells = (str(thread), moment(first.time), _text(first.author), f'<a href="{path}#t{thread}">{title}</a>')
            index.append(f"<tr><td>{'</td><td>'.join(cells)}</td></tr>\n")
    return {
        path: "".join([*page, navigation, _END]).encode(),
        INDEX: "".join([*index, f"</table>{_END}" * (part == parts)]).encode(),
        TABLE: _csv(_row(each, path) for each in volume.exhibits),
    }


def _exhibit(exhibit: DisclosedItem) -> str:
    facts: dict[str, str | list[str]] = {
        "From": exhibit.author,
        "To": exhibit.to,
        "Date": moment(exhibit.time),
        "Folder": exhibit.folder or "",
        "Id": exhibit.id,
    }
    marks = f"<p><strong>{_text('; '.join(exhibit.marks))}</strong></p>\n" * bool(exhibit.marks)
    files = (
        f'<p>Attachment: <a download href="../{html.escape(each.path)}">{_text(each.name)}</a>, {each.size:,} bytes</p>'
        if each.path
        else f"<p>Attachment: {_text(each.name)}, {each.size:,} bytes. <strong>It has not arrived whole.</strong></p>"
        for each in exhibit.files
    )
    heading = f"<h3>Exhibit {exhibit.number}, {_text(exhibit.kind)}: {_text(_subject(exhibit))}</h3>\n"
    steps = "".join(_steps(exhibit.steps))
    return f'<article id="e{exhibit.number}">{heading}{_facts(facts)}{marks}{steps}{"".join(files)}</article>\n'


def _steps(steps: list[Occurrence]) -> Iterator[str]:
    last = None
    for step in steps:
        told = [_text(step.what), step.by and f"by {_text(step.by)}", step.to and f"to {_text(step.to)}"]
        proof = " <small>(signed by its sender)</small>" * bool(step.signed)
        yield f"<p><small>{moment(step.time)}</small> {' '.join(filter(None, told))}{proof}</p>\n"
        here = (("Put in the hold", step.held), ("Accepted into the mailbox", step.accepted))
        times = {name: moment(time) for name, time in here if time is not None}
        yield _facts({**times, **_stated(step), "Note": step.note or ""})
        if (words := _words(step)) and words != last:
            facets = {f"Facet {name}": json.dumps(value, ensure_ascii=False) for name, value in words.facets.items()}
            yield _facts({"Title": "" if isinstance(step.unit, Message) else words.title, **facets})
            yield f'<pre dir="auto">\n{html.escape(_plain(words.body))}</pre>\n' * bool(words.body)
            last = words


def _words(step: Occurrence) -> KeptWords | None:
    match step.unit:
        case Message() as unit:
            return KeptWords(title=unit.subject, body=unit.body, facets={})
        case Revision() as unit:
            return KeptWords(title=unit.title, body=unit.body, facets=unit.facets)
    return step.words


def _stated(step: Occurrence) -> dict[str, str | list[str]]:
    """Give what a unit says besides its words."""
    said: dict[str, str | list[str] | None]
    match unit := step.unit:
        case Message():
            said = {
                "Written": moment(unit.time) if unit.time != step.time else None,
                "Asks for": None if unit.expect == "none" else unit.expect,
                "In reply to": cid(unit.reply_to) if unit.reply_to else None,
                "Replaces": cid(unit.supersedes) if unit.supersedes else None,
            }
        case Revision() | Correction():
            said = {
                "State": unit.standing.state + ", at risk" * bool(unit.standing.causes),
                "Version": cid(unit.standing.version),
                "Superseded by": [cid(each) for each in unit.standing.successors],
            }
        case Evidence():
            work = cid(unit.reference.record) if unit.reference else None
            said = {"Request is": unit.state, "By the record": work, "Reason": unit.reason}
        case Closure():
            said = {
                "Closed": None if unit.needed else "no longer needed",
                "Verdict": unit.verdict,
                "Reason": unit.reason,
            }
        case _:
            return {}
    said |= {"Acted by": getattr(unit, "acted_by", None), "Agent": getattr(unit, "agent", None)}
    return {name: value for name, value in said.items() if value}


def _subject(exhibit: DisclosedItem) -> str:
    return next((words.title for step in reversed(exhibit.steps) if (words := _words(step))), "(no words)")


def _row(exhibit: DisclosedItem, path: str) -> tuple[object, ...]:
    place = (exhibit.number, exhibit.thread, moment(exhibit.time))
    texts = (exhibit.kind, exhibit.author, ", ".join(exhibit.to), _subject(exhibit), ", ".join(exhibit.marks))
    return *place, *(without_formulas(_plain(each)) for each in texts), len(exhibit.files), path, exhibit.id


def _csv(rows: Iterable[Iterable[object]]) -> bytes:
    csv.writer(text := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return text.getvalue().encode()


def _facts(facts: dict[str, str | list[str]]) -> str:
    lines = {name: [value] if isinstance(value, str) else value for name, value in facts.items() if value}
    rows = "".join(f"<tr><th>{_text(name)}</th><td>{'<br>'.join(map(_text, lines[name]))}</td></tr>" for name in lines)
    return rows and f"<table>{rows}</table>\n"


def _text(text: str) -> str:
    return f"<bdi>{html.escape(_plain(text))}</bdi>"


def _plain(text: str) -> str:
    return _HIDDEN.sub(lambda found: f"[U+{ord(found[0]):04X}]", text)
