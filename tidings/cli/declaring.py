"""How commands are declared, and how a declaration becomes something that can be run.

A declaration is a usage line, such as `link SOURCE RELATION TARGET`. Its lower-case words name the command and, joined
by `_`, its operation. Its upper-case words are the fields that are positional: `[ID]` is optional, and `TEXT...` is
several words. Every other field is an option. Declaring loads no operation, so a command pays only for its own.
"""

import inspect
import re
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic.fields import FieldInfo

import node
from node import Workspace
from tidings.cli import inputs, shell
from tidings.cli.options import BodyFile, Spelling, field_options
from tidings.cli.printing import Printer, Result, plainly

if TYPE_CHECKING:
    from node.operations.registry import Operation

P = TypeVar("P", bound=Printer)
Action = Callable[..., Result]

COMMANDS: list["Declaration"] = []
GROUPS: dict[str, str] = {}


@dataclass
class Declaration:
    panel: str
    usage: str
    printer: Printer
    doing: str | None
    spellings: dict[str, Spelling | str | None]
    calls: str | None = None
    action: Action | None = None

    @property
    def words(self) -> list[str]:
        return [word for word in self.usage.split() if word.islower()]

    @property
    def operation(self) -> str:
        return self.calls or "_".join(self.words).replace("-", "_")

    def summary(self, *, listed: bool) -> str:
        """Give its help: the docstring of its action, or else the summary of its operation."""
        own = self.action and inspect.getdoc(self.action)
        return own or (listed and written_summaries().get(self.operation)) or _load(self.operation).summary

    def callback(self) -> Callable[..., None]:
        """Make the function that typer calls, whose signature has the command's arguments and options."""
        action = self.action or self._call
        asked = inspect.signature(action).parameters
        own = {
            name: FieldInfo.from_annotation(each.annotation)
            if each.default is each.empty
            else FieldInfo.from_annotated_attribute(each.annotation, each.default)
            for name, each in asked.items()
            if name not in ("given", *shell.SUPPLIED)
        }
        fields = (_load(self.operation).input.model_fields if "given" in asked else {}) | own
        if has_body_file := "body" in fields and "file" not in fields:
            fields["file"] = FieldInfo.from_annotated_attribute(BodyFile, None)  # type: ignore[arg-type]
        options = field_options(fields, [word for word in self.usage.split() if word.isupper()], self.spellings)

        def run(**typed: Any) -> None:
            with ExitStack() as stack:
                arguments = shell.supply(asked, typed, stack)
                if has_body_file:
                    typed["body"], typed["file"] = inputs.body(typed["body"], typed["file"]), None
                values = ((each.parameter.name, each.value(typed[each.parameter.name])) for each in options)
                given = {name: value for name, value in values if value is not None}
                arguments |= {name: given.pop(name) for name in own if name in given}
                if "given" in asked:
                    arguments["given"] = given
                with shell.counting(arguments["workspace"]) if self.doing == COUNTING else shell.working(self.doing):
                    result = action(**arguments)
                shell.report(result, self.printer)

        parameters = [*(each.parameter for each in options), *shell.common_options(asked)]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    def _call(self, workspace: Workspace, given: Result) -> Result:
        return workspace.call(self.operation, **given)


COUNTING = "Counting files"
"""As what a command is `doing`, this shows a bar for each stage of its work in place of a spinner."""


@dataclass(frozen=True)
class Panel:
    """A heading of `tidings --help`. In its methods, each further keyword says how the field of that name is typed."""

    title: str

    def group(self, words: str, summary: str) -> None:
        GROUPS[words] = summary

    def command(
        self, usage: str, printer: Printer = plainly, /, *, doing: str | None = None, **spellings: Spelling | str | None
    ) -> Callable[[P], P]:
        """Declare a command that only calls its operation. Name its printer, or decorate the printer with this."""
        COMMANDS.append(declared := Declaration(self.title, usage, printer, doing, spellings))

        def printed_by(function: P) -> P:
            declared.printer = function
            return function

        return printed_by

    def by_hand(
        self,
        usage: str,
        printer: Printer,
        /,
        *,
        doing: str | None = None,
        calls: str | None = None,
        **spellings: Spelling | str | None,
    ) -> Callable[[Action], Action]:
        """Declare the decorated function as a command. Its parameters are its fields, but for `shell.SUPPLIED`.

        If it has one named `given`, the command takes its operation's fields too, and `given` has those typed.
        `calls` names that operation, where the command's words do not.
        """

        def declare(action: Action) -> Action:
            COMMANDS.append(Declaration(self.title, usage, printer, doing, spellings, calls, action))
            return action

        return declare


@cache
def written_summaries() -> dict[str, str]:
    """Read the operations' summaries from their source. To load them all would double the time of `tidings --help`."""
    files = Path(node.__file__).with_name("operations").rglob("*.py")
    pattern = re.compile(r'@operation\(\s*"(\w+)".*?"""(.*?)"""', re.S)
    return {name: " ".join(text.split()) for file in files for name, text in pattern.findall(file.read_text("utf-8"))}


def _load(name: str) -> "Operation":
    from node.operations.registry import operations

    return operations(name)[name]
