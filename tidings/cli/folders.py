"""Commands for folders of Markdown."""

from pathlib import Path
from typing import Annotated

import typer

from node import Workspace
from tidings.cli.shell import In, Result, app, command, counting, group

_PANEL = "Folders of Markdown"

Dir = Annotated[Path, typer.Argument(metavar="DIR")]

folder = group(app, "folder", "Bring in a folder of Markdown, and keep it in step.", _PANEL)


@command(folder, "map", "stock")
def folder_map(workspace: Workspace, dir_: Dir) -> Result:
    """Take stock of a folder. Nothing is written."""
    with counting(workspace):
        return workspace.call("folder_map", dir=dir_)


@command(folder, "adopt", "stock")
def folder_adopt(
    workspace: Workspace,
    dir_: Dir,
    apply: Annotated[bool, typer.Option("--apply", help="Do it. Without this, it is a preview.")] = False,
    within: In = None,
    title: Annotated[str | None, typer.Option(help="Of its folder in the workspace. Default: its name.")] = None,
    private: Annotated[bool, typer.Option("--private", help="Only you can see it.")] = False,
) -> Result:
    """Make a record of each file. No file is moved or rewritten."""
    with counting(workspace):
        return workspace.call("folder_adopt", dir=dir_, apply=apply, folder=within, title=title, private=private)


@command(folder, "sync", "stock")
def folder_sync(
    workspace: Workspace,
    dir_: Dir,
    write: Annotated[bool, typer.Option("--write", help="Write the records' changes to the files.")] = False,
    take_file: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="End its conflict as the file has it.")
    ] = None,
    take_record: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="The reverse, with a copy in PATH.orig.")
    ] = None,
    was: Annotated[Path | None, typer.Option(metavar="DIR", help="Where the folder was, if it has moved.")] = None,
) -> Result:
    """Bring the files and their records into step."""
    with counting(workspace):
        return workspace.call(
            "folder_sync", dir=dir_, write=write, take_file=take_file or [], take_record=take_record or [], was=was
        )


@command(folder, "forget", "stock")
def folder_forget(workspace: Workspace, dir_: Dir) -> Result:
    """End its bindings. The files and the records stay."""
    return workspace.call("folder_forget", dir=dir_)


@command(app, "review", "reviewed", _PANEL)
def review(
    workspace: Workspace,
    dir_: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="Default: every adopted folder.")] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit 1 if anything is found.")] = False,
) -> Result:
    """Report broken links, schema faults, orphans, oversized indexes, conflicts and records at risk."""
    with counting(workspace):
        return workspace.call("review", dir=dir_, strict=strict)
