"""The chain behind a record, drawn. Each domain is a lane and each record has a row, so no line crosses a record.

A link runs along its source's row to the gutter before its target's lane, and there to the target's row.
"""

from collections import Counter
from dataclasses import dataclass

from node.web.visit import Json, Screen, Visit, page

WIDTH, HEIGHT = 276, 92
_GUTTER, _LANE_GAP, _ROW_GAP, _TOP, _MARGIN = 142, 14, 22, 52, 14
_LANE = _GUTTER + WIDTH + _MARGIN
_TRACKS, _PORTS = 4, 3
_RECORDS = 60


@dataclass(frozen=True)
class Box:
    item: Json
    x: int
    y: int
    track: int


@dataclass(frozen=True)
class Line:
    link: Json
    path: str
    x: int
    y: int
    anchor: str


@page("/r/{id}/chain")
def chain(visit: Visit, id_: str) -> Screen:
    record, is_ahead = visit.call("show", id=id_), bool(visit.asked("ahead"))
    found = visit.call("impact" if is_ahead else "why", id=record["id"], limit=_RECORDS)
    items = found["items"]
    if is_ahead:
        items = [*reversed(items), *visit.call("why", id=record["id"], limit=1)["items"]]
    values = {"record": record, "found": found, "is_ahead": is_ahead, "by_id": {each["id"]: each for each in items}}
    return Screen("chain", values | draw(items, found["links"]), is_live=True)


def draw(items: list[Json], links: list[Json]) -> Json:
    homes = list(dict.fromkeys(map(_home, sorted(items, key=lambda item: item["external"]))))
    starts = {home: number * (_LANE + _LANE_GAP) for number, home in enumerate(homes)}
    boxes, placed, exits = dict[str, Box](), Counter[str](), Counter[tuple[str, bool]]()
    for row, item in enumerate(items):
        home = _home(item)
        start, track = starts[home], placed[home] % _TRACKS
        boxes[item["id"]] = Box(item, start + _GUTTER, _TOP + row * (HEIGHT + _ROW_GAP), start + 12 + 9 * track)
        placed[home] += 1
    lines = []
    for link in links:
        source, target = boxes[link["source"]], boxes[link["target"]]
        is_rightward = target.x > source.x
        x = source.x + WIDTH if is_rightward else source.x
        y = source.y + 42 + 20 * (exits[link["source"], is_rightward] % _PORTS)
        exits[link["source"], is_rightward] += 1
        path = f"M{x} {y}H{target.track}V{target.y + 16}H{target.x - 2}"
        label = (target.track + 8, y + 4, "start") if is_rightward else (x - 8, y - 5, "end")
        lines.append(Line(link, path, *label))
    size = {"width": len(homes) * (_LANE + _LANE_GAP) - _LANE_GAP, "height": _TOP + len(items) * (HEIGHT + _ROW_GAP)}
    return {"lanes": starts, "lane": _LANE, "boxes": boxes.values(), "lines": lines, "box": (WIDTH, HEIGHT), **size}


def _home(item: Json) -> str:
    return (item["domain"] or "Outside") if item["external"] else "This workspace"
