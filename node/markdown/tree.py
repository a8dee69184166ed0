"""Walks a folder: which files are in, which stay out and why, and what is wrong. It follows no link."""

import os
import stat
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Final

from pathspec import GitIgnoreSpec

from federation.core import limits
from federation.core.errors import TidingsError
from federation.core.ids import digest
from federation.files import FileCode
from node.limits import FOLDER_DEPTH, FRONT_MATTER_BYTES
from node.markdown import documents, ignoring, schemas
from node.markdown.documents import Document, Fault
from node.markdown.schemas import FolderSchema

FILES: Final = 200_000
SUFFIXES: Final = (".md", ".markdown")

Progress = Callable[[str, int, int], None]
"""It is given what is being done, how many files are done, and how many there are."""

_FILE_BYTES = limits.BODY_BYTES + FRONT_MATTER_BYTES
_INDEXES = ("readme", "index", "_index", "agents", "claude", "summary")
_IGNORE_FILES = (".gitignore", ".tidingsignore")
_Ignores = list[tuple[Path, GitIgnoreSpec]]


@dataclass(frozen=True)
class FileProblem:
    path: str
    problem: str
    message: str
    line: int | None = None


@dataclass(frozen=True)
class File:
    path: str
    """Below the root, as the file system spells it."""
    digest: bytes
    document: Document
    schema: FolderSchema

    @property
    def is_index(self) -> bool:
        return PurePosixPath(self.path).stem.lower() in _INDEXES

    @property
    def is_template(self) -> bool:
        *folders, name = map(documents.word, PurePosixPath(self.path).with_suffix("").parts)
        return "template" in name.split("_") or any(each.strip("_0123456789") == "templates" for each in folders)

    @property
    def kind(self) -> str:
        return "note" if self.is_template else self.document.kind or ("note" if self.is_index else self.schema.kind)


@dataclass
class FileTree:
    root: Path
    files: dict[str, File] = field(default_factory=dict)
    others: list[str] = field(default_factory=list)
    """Files that are not Markdown."""
    left_out: dict[str, str] = field(default_factory=dict)
    """Files and whole folders, each with the reason."""
    findings: list[FileProblem] = field(default_factory=list)

    def why_out(self, path: str) -> str | None:
        parts = path.split("/", FOLDER_DEPTH + 1)
        places = (*("/".join(parts[:count]) for count in range(len(parts), 0, -1)), ".")
        return next((self.left_out[each] for each in places if each in self.left_out), None)

    def refuse(self, path: str, problem: str, message: str, line: int | None = None) -> None:
        self.left_out[path] = "broken"
        self.findings.append(FileProblem(path, problem, message, line))


def read(root: Path, progress: Progress) -> FileTree:
    if not root.is_dir():
        raise TidingsError(FileCode.FILE_MISSING, f"{root} is not a folder.")
    tree, found = FileTree(root), list[tuple[str, FolderSchema]]()
    waiting = [(root, _schema_above(root), _ignores_above(root))]
    while waiting:
        waiting += _list(tree, found, *waiting.pop())
        if len(found) + len(tree.others) > FILES:
            raise TidingsError(FileCode.FILE_INVALID, f"{root} has more than {FILES:,} files. Name a folder within it.")
    for done, (path, schema) in enumerate(sorted(found, key=lambda pair: pair[0]), start=1):
        try:
            data = contents(root / path)
            document = documents.parse(path, data)
        except Fault as fault:
            tree.refuse(path, "unreadable", fault.message, fault.line)
        except OSError as error:
            tree.refuse(path, "unreadable", f"{error.strerror}.")
        else:
            if document.is_private or document.is_external:
                tree.left_out[path] = "private" if document.is_private else "external"
            else:
                tree.files[path] = File(path, digest(data), document, schema)
        progress("Reading", done, len(found))
    return tree


def contents(path: Path) -> bytes:
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            raise Fault("It is not a regular file.")
        if len(data := file.read(_FILE_BYTES + 1)) > _FILE_BYTES:
            raise Fault(f"It is too long: a body has at most {limits.BODY_BYTES:,} bytes.")
    return data


def _list(
    tree: FileTree, found: list[tuple[str, FolderSchema]], folder: Path, above: FolderSchema, ignores: _Ignores
) -> list[tuple[Path, FolderSchema, _Ignores]]:
    """Sort a folder's entries, and return its folders. Rules that cannot be read may say private, so keep it out."""
    here, folders = folder.relative_to(tree.root), []
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        ignores = [*ignores, *_ignores(folder, *_IGNORE_FILES)]
        own = schemas.SchemaFile.load(folder / schemas.FILE) if (folder / schemas.FILE).is_file() else None
    except (OSError, TidingsError) as error:
        if folder == tree.root:
            raise
        problem = "schema" if isinstance(error, TidingsError) else "unreadable"
        tree.refuse(str(here), problem, getattr(error, "message", str(error)))
        return []
    if own and own.private:
        tree.left_out[str(here)] = "private"
        return []
    for what in above.loosenings(own) if own else ():
        tree.findings.append(FileProblem(str(here / schemas.FILE), "schema", f"It cannot loosen its parent's: {what}."))
    schema = above.below(folder.name, own)
    for entry in entries:
        path, is_folder = str(here / entry.name), entry.is_dir(follow_symlinks=False)
        is_wanted = is_folder or entry.name.lower().endswith(SUFFIXES)
        if path != (printable := path.encode(errors="replace").decode()):
            if is_wanted:
                tree.refuse(printable, "unreadable", "Its name is not UTF-8.")
        elif reason := _why_out(entry, is_folder, ignores):
            if is_wanted or reason != "hidden":
                tree.left_out[path] = reason
        elif is_folder and len(here.parts) >= FOLDER_DEPTH:
            tree.refuse(path, "unreadable", f"It is more than {FOLDER_DEPTH} folders deep.")
        elif is_folder:
            folders.append((folder / entry.name, schema, ignores))
        elif is_wanted:
            found.append((path, schema))
        else:
            tree.others.append(path)
    return folders


def _why_out(entry: "os.DirEntry[str]", is_folder: bool, ignores: _Ignores) -> str | None:
    name = entry.name.lower()
    if name.startswith("."):
        return "hidden"
    if entry.is_symlink():
        return "link"
    if name.lstrip("_") == "private" if is_folder else {"private", "local"} & set(name.split(".")[1:-1]):
        return "private"
    for folder, spec in reversed(ignores):  # the nearest file that speaks of it decides
        below = entry.path[len(str(folder).rstrip("/")) + 1 :] + ("/" if is_folder else "")
        if (is_ignored := spec.check_file(below).include) is not None:
            return "ignored" if is_ignored else None
    return "ignored" if name == "node_modules" else None


def _ignores_above(root: Path) -> _Ignores:
    """Read the ignore files of the repository that the root is in, if it is in one."""
    folders = [root, *root.parents]
    top = next((place for place, each in enumerate(folders) if (each / ".git").exists()), None)
    if top is None:
        return []
    above = (each for folder in reversed(folders[1 : top + 1]) for each in _ignores(folder, *_IGNORE_FILES))
    return [*_ignores(folders[top], ".git/info/exclude"), *above]


def _ignores(folder: Path, *names: str) -> _Ignores:
    return [(folder, ignoring.read(folder / name)) for name in names if (folder / name).is_file()]


def _schema_above(root: Path) -> FolderSchema:
    paths = (folder / schemas.FILE for folder in reversed(root.parents))
    chain = {path: schemas.SchemaFile.load(path) for path in paths if path.is_file()}
    kind = FolderSchema.kind
    for path, each in chain.items():
        if each.private:
            raise TidingsError(FileCode.CONFIG_INVALID, f"{path} says that all below it is private.")
        kind = each.kind or kind
    return FolderSchema(kind, tuple(chain.values()))
