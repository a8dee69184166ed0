"""What the layout promises and import-linter cannot see: who owns each table, and that a name means one thing."""

import ast
import re
from collections import defaultdict
from pathlib import Path

from node.records.record_events import RecordEvent
from node.store.events import PolicyEvent
from node.workspace import replay

ROOT = Path(__file__).parents[2]
SOURCE = [
    path for name in ("federation", "directory", "relay", "node", "tidings") for path in (ROOT / name).rglob("*.py")
]
NODE = [path for path in SOURCE if path.is_relative_to(ROOT / "node")]
SURFACES = ("node/operations", "node/web", "tidings/cli")
"""A module in these may have the name of the subject that it gives access to."""
IN_EACH_ROLE = {"__init__", "daemon", "errors", "limits", "settings"}


def subject(path):
    return path.relative_to(ROOT / "node").parts[0]


def test_only_its_own_subject_writes_to_a_table():
    owners = {
        name: subject(path)
        for path in (ROOT / "node").rglob("*.sql")
        if "migrations" not in path.parts
        for name in re.findall(r"CREATE (?:VIRTUAL )?TABLE (\w+)", path.read_text())
    }
    writes = r'(?:INTO|DELETE FROM|UPDATE(?: OR REPLACE)?) (\w+)|\.insert\(\s*"(\w+)"'
    found = {(subject(path), "".join(names)) for path in NODE for names in re.findall(writes, path.read_text())}
    assert len(found) > 50
    assert {(writer, table) for writer, table in found if owners.get(table, writer) != writer} == set()


def test_operations_and_surfaces_hold_no_sql():
    sql = re.compile(r"SELECT |\.execute\(|\.select\(|\.query\(|\.anchored\(|\.linked_to\(|\brows\(")
    assert [
        path.name for path in NODE if subject(path) in ("operations", "api", "web") and sql.search(path.read_text())
    ] == []


def test_no_two_classes_or_modules_share_a_name():
    places = defaultdict(list)
    for path in SOURCE:
        where = str(path.relative_to(ROOT))
        if path.stem not in IN_EACH_ROLE and not where.startswith(SURFACES):
            places[path.name].append(where)
        for node in ast.parse(path.read_text()).body:
            if isinstance(node, ast.ClassDef):
                places[node.name].append(where)
    assert {name: paths for name, paths in places.items() if len(paths) > 1} == {}


def test_each_module_opens_with_what_it_is_for():
    assert [str(path) for path in SOURCE if not ast.get_docstring(ast.parse(path.read_text()))] == []


def test_every_event_can_be_replayed():
    def kinds(model):
        return (
            {model}
            if "type" in model.model_fields
            else {kind for each in model.__subclasses__() for kind in kinds(each)}
        )

    assert kinds(RecordEvent) | kinds(PolicyEvent) == set(replay._BY_TYPE.values())
