"""Odd arguments for every operation, made from its schema and from its case in the census."""

import re
import resource
import signal
from contextlib import contextmanager
from copy import deepcopy
from functools import reduce

import psutil

from node.operations.registry import operations
from tests.node.operations.test_census import TABLES, filled

LOOP = []
LOOP.append(LOOP)
MARKS = "a" + "\u0301" * 2000 + "\u0316" * 2000

PAST_A_LIMIT = {
    "deep": reduce(lambda inner, _: [inner], range(5000), []),
    "deep objects": reduce(lambda inner, _: {"a": inner}, range(5000), {}),
    "doubling": reduce(lambda inner, _: [inner] * 50, range(8), []),
    "loop": LOOP,
    "wide": [None] * 200_000,
    "wide object": {f"k{n}": None for n in range(70_000)},
    "long": "a " * 3_000_000,
    "huge number": 10**5000,
    "half a pair": "a\ud800",
}
TEXTS = {
    "empty": "",
    "space": " \n",
    "NUL": "a\0b",
    "marks": MARKS,
    "expanding": "\ufdfa" * 900,
    "other digits": "\u0661\u00b2",
    "digits": "9" * 30,
    "more digits": "9" * 4000,
    "first day": "0001-01-01T00:00+23:59",
    "last day": "9999-12-31T23:59:59-23:59",
    "last date": "9999-12-31",
    "long ago": "999999w",
    "syntax": "\"'*%_\\ NEAR( {a}:^ OR",
    "brackets": "[" * 4000,
    "JSON": '{"a":' * 800,
    "dotted": "a." * 2000 + "a = 1",
    "slashes": "a/" * 2000,
    "home": "~nobody-at-all/a",
    "file": "file:a\0b@c",
    "long file": f"file:{'a' * 300}/a@c",
    "git": "git:\0@-",
    "URL": "http://[::1",
    "domain": "a@" + "\u00df" * 300 + ".test",
    "long name": "a" * 300,
}
NUMBERS = {"zero": 0, "negative": -1, "largest": 2**53 - 1, "digits": "9" * 30, "nan": float("nan"), "large": 1e308}
OTHERS = {"null": None, "true": True, "object": {"a": {}}, "nested": [[]], "bytes": b"\xff", "odd key": {1: 2}}


@contextmanager
def within(seconds, what=""):
    """Fail if the block takes more CPU time than that, or another 512 MiB."""

    def stop(*_):
        raise TookTooLong(what)

    memory, handler = resource.getrlimit(resource.RLIMIT_AS), signal.signal(signal.SIGPROF, stop)
    cap = psutil.Process().memory_info().vms + 2**29
    resource.setrlimit(resource.RLIMIT_AS, (cap if memory[0] < 0 else min(cap, memory[0]), memory[1]))
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, handler)
        resource.setrlimit(resource.RLIMIT_AS, memory)


class TookTooLong(BaseException):
    """It is no `Exception`, so that nothing under test catches it."""


def places(schema, path=()):
    """Yield the path and the schema of every value that can be given. 0 stands for an item of a list."""
    if path:
        yield path, schema
    for each in (schema, *schema.get("anyOf", ())):
        for name, inner in each.get("properties", {}).items():
            yield from places(inner, (*path, name))
        if "items" in each:
            yield from places(each["items"], (*path, 0))
        if isinstance(each.get("additionalProperties"), dict):
            yield from places(each["additionalProperties"], (*path, "a"))


def within_limits(schema):
    """Give the odd values that suit a place, so that most get past its type."""
    if "enum" in schema or schema.get("type") == "boolean":
        return OTHERS
    if schema.get("type") == "integer":
        return NUMBERS | OTHERS
    if schema.get("type") == "array":
        return {"none": [], "repeated": ["a"] * 100, "many": [f"a{n}" for n in range(20_000)], **OTHERS}
    if schema.get("type") == "object":
        facets = {f"f{n}": list(range(250)) for n in range(64)}
        return {"facets": facets, "wrong": {f"f{n}": [None] * 250 for n in range(64)}, "key": {MARKS[:60]: 1}, **OTHERS}
    return TEXTS | NUMBERS | OTHERS


def put(whole, path, value):
    if not path:
        return value
    if path[0] == 0:
        return [put(whole[0] if isinstance(whole, list) and whole else None, path[1:], value)]
    whole = whole if isinstance(whole, dict) else {}
    return whole | {path[0]: put(whole.get(path[0]), path[1:], value)}


def calls(name, ids):
    """Yield a label, the arguments, and whether they must be refused."""
    usual = filled(next(table[name][0] for table in TABLES if name in table), ids)
    schema = operations()[name].schema()
    if name == "send_batch":
        schema["properties"]["messages"]["items"] = operations()["send"].schema()
    for path, inner in places(schema):
        for must_fail, values in ((True, PAST_A_LIMIT), (False, within_limits(inner))):
            for label, value in values.items():
                yield f"{name} {'.'.join(map(str, path))}: {label}", put(deepcopy(usual), path, value), must_fail


def patched(before, difference):
    """Apply a unified diff, and hold that its context and its numbers are right."""
    old, new, done = before.split("\n"), [], 0
    for line in difference.split("\n") if difference else ():
        if header := re.fullmatch(r"@@ -(\d+)(,\d+)? \+(\d+)(,\d+)? @@", line):
            start = int(header[1]) - (header[2] != ",0")
            new, done = new + old[done:start], start
            assert len(new) == int(header[3]) - (header[4] != ",0")
            continue
        if line[0] != "+":
            assert old[done] == line[1:]
            done += 1
        if line[0] != "-":
            new.append(line[1:])
    return "\n".join(new + old[done:])
