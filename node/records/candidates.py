"""Finds the newest records that meet several conditions, at the cost of the rarest of those conditions.

SQLite chooses an index before it has seen any data, and so would read a million records to find the three that a caller
may see. Here each condition offers a `Source`, which names the next records that may meet it. Every round asks all the
sources for the same number, and reads the records of the one that got furthest. The rounds double in size.
"""

import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from heapq import merge
from itertools import groupby, islice
from typing import Any

from federation.core import limits
from node.records.reader import Reader
from node.records.record import Record

Source = Callable[[int, int], list[int] | None]
"""Given `before` and a count, it lists that many records, the newest first: fewer if there are no more, and None if it
cannot tell at about the cost of that count."""

Run = tuple[str, Sequence[Any]]
"""A query and its values. It selects one column, `num`, and ends with its conditions."""

_FIRST_ROUND, _LARGEST_FIRST_ROUND = 16, 1024
_LONG_PAGE = 128
_ALL = "SELECT num FROM records WHERE num < ? ORDER BY num DESC LIMIT ?"


def newest(
    reader: Reader, sources: Sequence[Source], where: str, before: int, limit: int, **values: object
) -> list[Record]:
    """List the visible records that meet `where`, the newest first. No source may leave out one that is wanted."""
    found: list[Record] = []
    before, count = min(before, reader.at + 1), min(max(limit, _FIRST_ROUND), _LARGEST_FIRST_ROUND)
    # What the caller may see is dearer to list, so a short page asks for it only once a round has fallen short.
    asked = [*sources, in_sight(reader)] if count > _LONG_PAGE else sources
    sql = f"r.num IN (SELECT value FROM json_each(:nums)) AND {where} ORDER BY r.num DESC LIMIT :limit"
    while True:
        offers = [nums for each in asked if (nums := each(before, count)) is not None]
        offers = offers or [[num for (num,) in reader.db.rows(_ALL, (before, count))]]
        nums = min(offers, key=lambda nums: (nums[-1] if len(nums) == count else 0, len(nums)))
        found += reader.select(sql, nums=json.dumps(nums), limit=limit - len(found), **values) if nums else []
        if len(found) >= limit or len(nums) < count:
            return found
        asked = [*sources, in_sight(reader)]
        before, count = nums[-1], count * 2


def in_order(reader: Reader, runs: Iterable[Run]) -> Source:
    """Offer what any of those queries selects. Each must have an index that gives its records in order."""
    queries = [(f"{sql} AND num < ? ORDER BY num DESC", values) for sql, values in runs]

    def source(before: int, count: int) -> list[int]:
        with ExitStack() as stack:
            cursors = [stack.enter_context(closing(reader.db.execute(sql, (*given, before)))) for sql, given in queries]
            return [num for (num,), _ in islice(groupby(merge(*cursors, reverse=True)), count)]

    return source


def with_term(reader: Reader, *terms: str, only_live: bool = True) -> list[Run]:
    """Give the queries for the records that have any of those terms, at the reader's moment."""
    tenses = (0,) if only_live and reader.is_at_head else (0, 1)
    return [("SELECT num FROM terms WHERE term = ? AND is_past = ?", (term, each)) for term in terms for each in tenses]


def own_mail(reader: Reader) -> list[Run]:
    """Give the queries for what the caller may see as one of its readers, whatever its folder."""
    return [("SELECT num FROM readers WHERE member = ?", (each,)) for each in reader.access.mailboxes]


def in_sight(reader: Reader) -> Source:
    """Offer all that the caller may see."""

    def source(before: int, count: int) -> list[int] | None:
        if reader.sees_all or (folders := reader.access.visible_folders(count // 8)) is None:
            return None
        runs: list[Run] = [("SELECT num FROM records WHERE scope = ?", (each,)) for each in folders]
        is_reader = reader.access.reads_own_mail or reader.access.desks
        return in_order(reader, runs + (own_mail(reader) if is_reader else []))(before, count)

    return source


def all_in_sight(reader: Reader, most: int) -> list[int] | None:
    """List all that the caller may see, if that is fewer than `most` records."""
    nums = in_sight(reader)(limits.INTEGER, most)
    return nums if nums is not None and len(nums) < most else None
