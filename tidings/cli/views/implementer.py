"""What the implementers' commands print."""

import json
from itertools import groupby

from tidings.cli.shell import Result
from tidings.cli.views.print import say


def conformance(result: Result) -> None:
    for reason, alike in groupby(result["failures"], lambda failure: failure["reason"]):
        first, *rest = alike
        say(f"FAILED {first['name']}" + f" and the next {len(rest):,}" * bool(rest), "red")
        say(f"  {reason}")
    for check in result["skipped"]:
        say(f"Skipped {check['name']}: {check['reason']}")
    excused = f", {result['expected_failures']:,} failed as expected" * bool(result["expected_failures"])
    say(f"{result['passed']:,} passed, {result['failed']:,} failed{excused}.", "" if result["failed"] else "green")


def explained(result: Result) -> None:
    _tree({name: value for name, value in result.items() if name != "error"}, "")


def _tree(value: Result | list[object], indent: str) -> None:
    for name, each in value.items() if isinstance(value, dict) else enumerate(value):
        label = name if str(name).isidentifier() or isinstance(name, int) else json.dumps(name)
        if isinstance(each, dict | list) and each:
            say(f"{indent}{label}:")
            _tree(each, indent + "  ")
        else:
            is_plain = isinstance(each, str) and each.isprintable() and each
            say(f"{indent}{label}: {each if is_plain else json.dumps(each, ensure_ascii=False)}")
