"""Brings a folder's files and their records into step, field by field.

A binding keeps a digest of each field's last agreed value. Whichever side differs from it has changed, and if both do,
neither is touched.
"""

import json
import posixpath
import stat
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, Literal

from pydantic import Field, ValidationError

from federation.core.errors import TidingsError
from federation.core.ids import cid, digest
from federation.core.parts import Facet
from federation.core.wire import first_fault
from federation.files import write_file
from federation.unicode import normalize
from node.access.folder_policies import TOP
from node.errors import not_found
from node.fields import Id, Output
from node.markdown import bindings, documents, renames, tree
from node.markdown.bindings import Binding
from node.markdown.documents import FACET, Fault, Fields
from node.markdown.links import Index
from node.markdown.schemas import WriteMode
from node.markdown.tree import File, FileProblem, FileTree
from node.records import comparing, editing, suggestions
from node.records.call_context import CallContext, W
from node.records.reader import Reader
from node.records.record import Record
from node.records.record_content import Content
from node.records.vocabulary import FOLDER, SUGGESTION
from node.records.writer import Writer

State = Literal[
    "new",
    "bound",
    "unbound",
    "same",
    "changed",
    "written",
    "ahead",
    "conflict",
    "missing",
    "left_out",
    "retired",
    "refused",
]

_GROUP = 250


class Bound(Output):
    path: str
    id: Id | None
    state: State
    kind: str | None = None
    title: str | None = None
    renamed_from: str | None = None
    conflicts: list[str] = Field(default=[], description="The fields that have changed on both sides.")
    difference: str | None = Field(default=None, description="What `write` would do to the file.")


@dataclass
class Plan:
    inward: dict[str, Facet | None] = field(default_factory=dict)
    outward: dict[str, Facet | None] = field(default_factory=dict)
    conflicts: list[str] = field(default_factory=list)


class Sync:
    def __init__(
        self, context: CallContext, root: int, found: FileTree, *, write: WriteMode, take: dict[str, str]
    ) -> None:
        """`write` is what this run may do to files: nothing, what their rules say, or all that those propose too."""
        self._context, self._root, self._tree, self._write, self._take = context, root, found, write, take
        self._bound = bindings.of_root(context.db, root)
        self._folders = bindings.folders(context.db, root)
        self._items: dict[str, Bound] = {}
        self._absent: set[str] = set()

    def run(self) -> list[Bound]:
        """Sync a group of files in each transaction, so that others can write and an interrupted run can go on."""
        renamed = self._rename()
        self._make_folders([path for path in self._tree.files if path not in self._bound or path in renamed])
        for writer, file in self._in_groups("Saving"):
            try:
                with self._context.db.transaction():
                    self._items[file.path] = self._sync_file(writer, file, renamed.get(file.path))
            except (TidingsError, Fault, OSError) as error:
                self._refuse(file, error)
        index = Index(self._tree)
        self._absent = {cid(each.record) for each in self._bound.values() if each.path not in self._tree.files}
        for writer, file in self._in_groups("Linking"):
            if self._items[file.path].state not in ("retired", "refused"):
                self._link(writer, file, index)
        with self._context.changing():
            reader = self._context.reader()
            for binding in [each for each in self._bound.values() if each.path not in self._items]:
                state: State = "left_out" if self._tree.why_out(binding.path) else "missing"
                if (record := reader.by_id(binding.record)) and record.status == "live":
                    self._items[binding.path] = Bound(path=binding.path, id=binding.record, state=state)
                self._save(replace(binding, is_missing=state == "missing"))
        return sorted(self._items.values(), key=lambda each: each.path)

    def _in_groups(self, what: str) -> Iterator[tuple[Writer, File]]:
        files = list(self._tree.files.values())
        for first in range(0, len(files), _GROUP):
            with self._context.changing():
                reader, origin = self._context.reader(), self._context.origin().model_copy(update={"channel": "folder"})
                yield from ((Writer(reader, origin), file) for file in files[first : first + _GROUP])
            self._context.progress(what, min(first + _GROUP, len(files)), len(files))

    def _rename(self) -> dict[str, str]:
        """Move the bindings of renamed files, and return the old path by the new one."""
        reader, files = self._context.reader(), self._tree.files
        new = [each for each in files.values() if each.path not in self._bound]
        bodies = {each.digest: each.document.body for each in new}

        def is_gone(binding: Binding) -> bool:
            """Whether it is absent, or its bytes have a new name and something else has taken the old one."""
            if (file := files.get(binding.path)) is None:
                return not self._tree.why_out(binding.path)
            return binding.digest in bodies and renames.is_unrelated(bodies[binding.digest], file.document.body)

        def body(path: str) -> str:
            """Return its last body. A file that was already missing is known again only by its bytes."""
            record = None if self._bound[path].is_missing else reader.by_id(self._bound[path].record)
            return reader.said(record).body if record else ""

        found = renames.pair(
            {path: each.digest for path, each in self._bound.items() if is_gone(each)}, new, files, body
        )
        with self._context.changing():
            for path, old in found.items():
                self._context.db.execute("DELETE FROM bindings WHERE root = ? AND path = ?", (self._root, old))
                self._save(replace(self._bound.pop(old), path=path))
        return found

    def _make_folders(self, paths: list[str]) -> None:
        wanted = {"/".join(parts[:end]) for parts in (path.split("/") for path in paths) for end in range(len(parts))}
        with self._context.changing():
            writer = Writer(self._context.reader(), self._context.origin())
            reader = writer.reader

            def standing(id_: bytes | None) -> Record | None:
                return found if id_ and (found := reader.by_id(id_)) and not found.is_gone else None

            if not standing(self._folders[""]):
                raise not_found("Its folder in the workspace has been deleted, or is hidden.")
            for path in (each for each in sorted(wanted) if not standing(self._folders.get(each))):
                parent, title = standing(self._folders[posixpath.dirname(path)]), _title(path)
                if found := editing.folder_named(reader, title, parent.id if parent else None):
                    self._folders[path] = found.id
                else:
                    shape = writer.shape(FOLDER, folder=writer.place(parent))
                    self._folders[path] = writer.create(Content(title=title), shape).id

    def _sync_file(self, writer: Writer, file: File, old: str | None) -> Bound:
        reader, folder = writer.reader, self._folders.get(posixpath.dirname(file.path), b"")
        if (was := self._bound.get(file.path)) is None:
            return self._create(writer, file, folder)
        binding = replace(was, digest=file.digest, base=dict(was.base), is_missing=False)
        item = Bound(path=file.path, id=binding.record, state="same", renamed_from=old)
        if (record := reader.by_id(binding.record)) is None or record.is_gone:
            item.state = "retired"
        else:
            wanted = plan(file, binding, record, fields_of(reader, record), self._take.get(file.path))
            record = self._inward(writer, record, binding, wanted.inward, self._moved(writer, record, old, folder))
            self._suggest(writer, file, record, wanted.conflicts)
            item.state = "changed" if wanted.inward or old else "same"
            try:
                self._outward(file, binding, record, wanted.outward, item)
            except (Fault, OSError) as error:
                item.state = "ahead"
                self._tree.findings.append(FileProblem(file.path, "unwritten", _message(error)))
            if (written := self._tree.files[file.path]) is not file:  # a new body may have a new heading
                derived = plan(written, binding, record, fields_of(reader, record)).inward
                record = self._inward(writer, record, binding, derived, {})
            item.kind, item.title = record.kind, record.title
            if wanted.conflicts:
                item.state, item.conflicts = "conflict", [each.removeprefix(FACET) for each in wanted.conflicts]
        self._save(binding)
        return item

    def _create(self, writer: Writer, file: File, folder: bytes) -> Bound:
        new, home = new_record(file), writer.place(writer.reader.find(cid(folder)))
        shape = writer.shape(new.kind, lifecycle=new.lifecycle, folder=home)
        made = writer.create(Content.model_validate(new.model_dump(include={"title", "body", "facets"})), shape)
        binding = Binding(file.path, made.id, file.digest)
        for name, value in file.document.fields(new.kind).items():
            _agree(binding, name, value)
        self._save(binding)
        return Bound(path=file.path, id=made.id, state="new", kind=new.kind, title=new.title)

    def _moved(self, writer: Writer, record: Record, old: str | None, folder: bytes) -> dict[str, Any]:
        """Let a record follow its file, unless someone has put it elsewhere, or other members would then see it."""
        folders = writer.reader.access.tree
        if old is None or record.home != self._folders.get(posixpath.dirname(old)):
            return {}
        is_same_policy = folders.governed(record.scope or TOP).by == folders.governed(folders.num_of(folder) or TOP).by
        return {"folder": folder} if is_same_policy else {}

    def _inward(
        self, writer: Writer, record: Record, binding: Binding, changes: dict[str, Facet | None], shape: dict[str, Any]
    ) -> Record:
        if not changes and not shape:
            return record
        writer.require_own_words(record)
        if changes:
            writer.require_unserved(record)
        edit = _request(editing.Edit, changes, id=cid(record.id))
        content = editing.edited(writer, record, edit)
        writer.revise(record, "edited", content, lifecycle=edit.lifecycle or record.lifecycle, **shape)
        for name, value in changes.items():
            _agree(binding, name, value)
        return writer.reader.find(cid(record.id))

    def _outward(
        self, file: File, binding: Binding, record: Record, changes: dict[str, Facet | None], item: Bound
    ) -> None:
        is_taken = self._take.get(file.path) == "record"
        modes = {name: {self._write, file.schema.rule(name).write} for name in changes}
        applied = [name for name, both in modes.items() if is_taken or ("apply" in both and "none" not in both)]
        now = {name: changes[name] for name in applied}
        path = self._tree.root / file.path
        if len(now) < len(changes):
            before, after = (file.document.changed(record.kind, each).decode() for each in (now, changes))
            item.state, item.difference = "ahead", comparing.lines(before, after).replace("\r", "")
        if not now:
            return
        data, mode = file.document.changed(record.kind, now), stat.S_IMODE(path.stat().st_mode)
        present = tree.contents(path)
        if digest(present) != file.digest:
            raise Fault("It changed while it was being synced, and is left as it is. Sync again.")
        if is_taken:
            copies = (path.with_name(f"{path.name}.orig{number or ''}") for number in count())
            write_file(next(each for each in copies if not each.exists()), present, mode=mode, replace=False)
        write_file(path, data, mode=mode)
        self._tree.files[file.path] = replace(file, digest=digest(data), document=documents.parse(file.path, data))
        binding.digest, item.state = digest(data), "ahead" if item.difference else "written"
        for name, value in now.items():
            _agree(binding, name, value)

    def _suggest(self, writer: Writer, file: File, record: Record, conflicts: list[str]) -> None:
        """Suggest the file's side of a conflict, once for the same words, whatever became of it."""
        names = [name for name in ("title", "body") if name in conflicts]
        names = [name for name in names if file.schema.rule(name).conflict == "suggest"]
        if not names:
            return
        ours = file.document.fields(record.kind)
        content = writer.reader.said(record).model_copy(update={name: str(ours[name]) for name in names})
        earlier = map(writer.reader.said, writer.reader.anchored(record, SUGGESTION, "1"))
        if not any(all(getattr(each, name) == ours[name] for name in names) for each in earlier):
            suggestions.make(replace(writer, reason=f"From {file.path}."), record, content.title, content.body)

    def _link(self, writer: Writer, file: File, index: Index) -> None:
        binding, reader = self._bound[file.path], writer.reader
        inside = (each for each in index.links(file) if each.target in self._tree.files)
        ends = ((each.relation, self._bound.get(each.target or "")) for each in inside)
        wanted = {(relation, cid(other.record)) for relation, other in ends if other and other is not binding}
        had = {(relation, id_) for relation, id_ in binding.links}
        wanted |= {each for each in had if each[1] in self._absent}  # or a deleted file's decision would stand again
        wanted |= had if file.path in index.unread else set()
        if wanted == had or file.schema.rule("links").direction == "out":
            return
        source = reader.find(cid(binding.record))
        for relation, id_ in sorted(wanted ^ had):
            try:
                with self._context.db.transaction():
                    writer.link(source, relation, reader.find(id_), present=(relation, id_) in wanted)
                had ^= {(relation, id_)}
            except TidingsError as error:
                self._tree.findings.append(FileProblem(file.path, "link", f"Its link {relation}: {error.message}"))
        if (links := sorted(map(list, had))) != binding.links:
            self._save(replace(binding, links=links))
            item = self._items[file.path]
            item.state = "changed" if item.state == "same" else item.state

    def _refuse(self, file: File, error: Exception) -> None:
        self._tree.findings.append(FileProblem(file.path, "refused", _message(error)))
        bound = self._bound.get(file.path)
        self._items[file.path] = Bound(path=file.path, id=bound.record if bound else None, state="refused")

    def _save(self, binding: Binding) -> None:
        if binding != self._bound.get(binding.path):
            state = (json.dumps(binding.base), json.dumps(binding.links), binding.is_missing)
            values = (self._root, binding.path, binding.record, binding.digest, *state)
            self._context.db.execute("REPLACE INTO bindings VALUES (?, ?, ?, ?, ?, ?, ?)", values)
            self._bound[binding.path] = binding


def fields_of(reader: Reader, record: Record) -> Fields:
    content = reader.said(record)
    found: Fields = {FACET + name: value for name, value in content.facets.items()}
    if record.kind == "task" and record.lifecycle:
        found["lifecycle"] = record.lifecycle
    body = content.body.replace("\r\n", "\n").replace("\r", "\n")
    return found | {"title": " ".join(content.title.split()), "body": body}


def plan(file: File, binding: Binding, record: Record, theirs: Fields, take: str | None = None) -> Plan:
    """Say which way each field goes. Where both sides agree, that becomes the base. `take` wins each conflict."""
    ours, found = file.document.fields(record.kind), Plan()
    for name in sorted({*ours, *theirs, *binding.base}):
        rule, base = file.schema.rule(name), binding.base.get(name)
        filed, stored = _digest(binding, ours.get(name)), _digest(binding, theirs.get(name))
        if filed == stored:
            _agree(binding, name, ours.get(name))
        elif base not in (filed, stored) and not take:
            found.conflicts.append(name)
        elif base == stored or (base != filed and take == "file"):
            if rule.direction != "out":
                found.inward[name] = ours.get(name)
        elif rule.direction != "in" and rule.write != "none":
            found.outward[name] = theirs.get(name)
        elif base != filed:
            _agree(binding, name, ours.get(name))
    return found


def new_record(file: File) -> editing.New:
    return _request(editing.New, file.document.fields(file.kind), kind=file.kind)


def _request(model: type[W], fields: Mapping[str, Facet | None], **more: Any) -> W:
    """Make a request from a file's fields. Raise `Fault` if no record can hold them."""
    facets = {name.removeprefix(FACET): value for name, value in fields.items() if name.startswith(FACET)}
    others = {name: value for name, value in fields.items() if not name.startswith(FACET)}
    try:
        return model.model_validate({**others, **more, "facets": facets})
    except ValidationError as error:
        raise Fault(f"It does not fit in a record: {first_fault(error)}.") from None


def _message(error: Exception) -> str:
    return getattr(error, "message", None) or f"{error}."


def _title(path: str) -> str:
    return normalize("NFC", posixpath.basename(path)).strip() or "Untitled"


def _digest(binding: Binding, value: Facet | None) -> str | None:
    return None if value is None else digest(binding.record + json.dumps(value).encode()).hex()[:32]


def _agree(binding: Binding, name: str, value: Facet | None) -> None:
    if known := _digest(binding, value):
        binding.base[name] = known
    else:
        binding.base.pop(name, None)
