"""What every command shares: `--json`, `--home`, and how a result or an error is printed."""

import getpass
import inspect
import json
import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from federation.core.errors import TidingsError
from node import Workspace
from tidings.cli.text import inert

if TYPE_CHECKING:
    from rich.status import Status

    from node.custody.passphrase import Passphrases

Result = dict[str, Any]
Command = Callable[..., Result]

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
HomeOption = Annotated[
    Path | None,
    typer.Option("--home", metavar="FOLDER", help="The node's folder. Default: TIDINGS_HOME, if it is set."),
]
PassphraseFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="For protected keys and packages. Or set TIDINGS_PASSPHRASE.")
]
Authority = Annotated[str | None, typer.Option(metavar="FINGERPRINT", help="The authority key that you expect.")]
Limit = Annotated[int, typer.Option(min=1, max=1_000_000, metavar="N", help="How many to list.")]
After = Annotated[str | None, typer.Option(metavar="CURSOR", help="Go on from an earlier page's `next`.")]
AsOf = Annotated[str | None, typer.Option(metavar="N", help="As it was at a sequence number or a time.")]
In = Annotated[str | None, typer.Option("--in", metavar="FOLDER", help="A folder's id or path.")]
Reason = Annotated[str | None, typer.Option(help="Why. It is kept in the history.")]
Key = Annotated[str | None, typer.Option(help="The same key and request again changes nothing more.")]
Run = Annotated[str | None, typer.Option(metavar="KEY", help="A run's key.")]
Quick = Annotated[bool, typer.Option("--quick", help="Skip the 50-second wait that tests a proxy's timeout.")]
IdArgument = Annotated[str, typer.Argument(metavar="ID", help="An id, or the start of one.")]

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode="markdown")


@dataclass
class Invocation:
    """Options that may stand before the command's name, as well as after it."""

    home: Path | None = None
    as_json: bool = False
    spinner: "Status | None" = None


invocation = Invocation()


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    home: HomeOption = None,
    as_json: Json = False,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Signed, encrypted requests between organisations, delivered into a workspace that the receiver governs.

    New here? Run `tidings demo`.
    """
    invocation.home, invocation.as_json = home, as_json
    if version:
        from importlib import metadata

        print(json.dumps({"version": metadata.version("tidings")}) if as_json else metadata.version("tidings"))
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


def group(parent: typer.Typer, name: str, summary: str, panel: str | None = None) -> typer.Typer:
    child = typer.Typer()
    parent.add_typer(child, name=name, help=summary, rich_help_panel=panel)
    return child


def command(parent: typer.Typer, name: str, view: str, panel: str | None = None) -> Callable[[Command], Command]:
    """Register a command, with `--json`. `view` names the function of `views` that shows its result to people.

    If its first parameter is `workspace`, it takes `--home` and `--passphrase-file`, and is given the workspace there.
    """

    def register(function: Command) -> Command:
        own = dict(inspect.signature(function).parameters)
        extra = [inspect.Parameter("as_json", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=Json)]
        if in_home := own.pop("workspace", None) is not None:
            for name_, annotation in (("passphrase_file", PassphraseFile), ("home", HomeOption)):
                extra.insert(
                    0, inspect.Parameter(name_, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
                )

        def run(*, as_json: bool, home: Path | None = None, **arguments: Any) -> None:
            invocation.home, invocation.as_json = home or invocation.home, as_json or invocation.as_json
            if in_home:
                if invocation.home and os.environ.get("TIDINGS_URL"):
                    raise typer.BadParameter("--home and TIDINGS_URL name two workspaces. Unset TIDINGS_URL.")
                secret = passphrases(arguments.pop("passphrase_file"))
                with Workspace(invocation.home, passphrase=secret, channel="cli") as workspace:
                    try:
                        _report(function(workspace, **arguments), view)
                    finally:
                        _sound_alarms(workspace)
            else:
                _report(function(**arguments), view)

        parameters = [*own.values(), *extra]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        parent.command(name, help=inspect.getdoc(function), rich_help_panel=panel)(run)
        return function

    return register


def report_error(code: str, message: str, *, as_json: bool) -> None:
    if as_json:
        print(json.dumps({"error": {"code": code, "message": message}}))
    else:
        print(f"Error: {inert(message)} [{code}]", file=sys.stderr)


@contextmanager
def working(what: str) -> Iterator[None]:
    """A spinner for long work, where a person is watching."""
    if invocation.as_json or not sys.stderr.isatty():
        yield
        return
    from rich.console import Console

    with Console(stderr=True).status(what) as invocation.spinner:
        yield


@contextmanager
def counting(workspace: Workspace) -> Iterator[None]:
    """A bar for each stage of work on many files, where a person is watching."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:
        stage = cache(bars.add_task)
        workspace.watch(lambda what, done, total: bars.update(stage(what), completed=done, total=total))
        yield


def progress(what: str) -> Callable[[int, int], None]:
    """For the spinner of `working`."""

    def show(done: int, size: int) -> None:
        if invocation.spinner:
            invocation.spinner.update(f"{what}: {done / 2**20:.0f} of {size / 2**20:.0f} MiB")

    return show


def passphrases(file: Path | None) -> "Passphrases":
    from node.custody.passphrase import Passphrases

    return Passphrases(file=file, prompt=_prompt if sys.stdin and sys.stdin.isatty() else None)


def _prompt(what: str, new: bool) -> str:
    if invocation.spinner:
        invocation.spinner.stop()
    try:
        passphrase = getpass.getpass(f"{'New passphrase' if new else 'Passphrase'} for {what}: ")
        while new and getpass.getpass("Again: ") != passphrase:
            passphrase = getpass.getpass(f"They differ. New passphrase for {what}: ")
    except EOFError:
        raise typer.Abort from None
    return passphrase


def _sound_alarms(workspace: Workspace) -> None:
    """Last, and on standard error, whatever the command was and however it ended."""
    red, plain = ("\x1b[1;31m", "\x1b[0m") if sys.stderr.isatty() else ("", "")
    with suppress(TidingsError):
        for alarm in workspace.alarms():
            save = f" Save the proof with `tidings alarms save {alarm['id']} FILE`." * alarm["has_proof"]
            advice = f"{save} Once you have dealt with it: `tidings alarms clear {alarm['id']}`."
            print(f"{red}ALARM {alarm['id']}: {inert(alarm['message'])}{plain}{advice}", file=sys.stderr)


def log_as_daemon() -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s", force=True)


def _report(result: Result, view: str) -> None:
    if invocation.as_json:
        print(json.dumps(result))
    else:
        from tidings.cli import views

        views.show(view, result)
        if "error" in result:
            report_error(**result["error"], as_json=False)
    if "error" in result:
        raise typer.Exit(1)
