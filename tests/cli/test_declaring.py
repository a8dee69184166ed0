"""Commands follow their operations, and whatever could be typed once can still be typed."""

import json
from pathlib import Path

import pytest
import typer

from node.operations.registry import operations
from tests.world import run, run_json
from tidings.cli.declaring import COMMANDS, written_summaries
from tidings.main import commands

NEW_OPERATION = '''
from pydantic import Field
from node.fields import Input, Output
from node.operations.context import Context
from node.operations.registry import operation
from tidings.cli.workspace import panel

class Knock(Input):
    door: str
    times: int = Field(default=2, description="How often.")
    softly: bool = False
    say: list[str] = []
    extra: dict[str, int] = {}

class Echo(Output):
    heard: dict

@operation("knock", "read")
def knock(context: Context, request: Knock) -> Echo:
    """Knock on a door."""
    return Echo(heard=request.model_dump())

panel.command("knock DOOR")
'''

NEW_FIELD = """
from pydantic.fields import FieldInfo
from node.operations.registry import operations
operations()["send"].input.model_fields["urgency"] = FieldInfo(annotation=int, default=3, description="Hurry.")
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("declaring")
    run_json("init", "--name", "ann", "--home", folder / "home", "--recovery-file", folder / "recovery.json")
    return {"TIDINGS_HOME": str(folder / "home")}


def test_each_line_of_usage_still_holds():
    """`usage.txt` has what people's scripts rely on. A command may gain only what is optional."""

    def spelled(parameter):
        is_argument = parameter.param_type_name == "argument"
        word = "ARGUMENT" if is_argument else parameter.opts[0] + ("" if parameter.is_flag else "=")
        word += "..." if parameter.multiple or parameter.nargs == -1 else ""
        return word if parameter.required else f"[{word}]"

    root = typer.main.get_command(commands())
    for line in Path(__file__).with_name("usage.txt").read_text().splitlines():
        (words, usage), command = line.split(": "), root
        for word in words.split():
            command = command.commands[word]
        before, now = usage.split(), [spelled(each) for each in command.params]
        assert [each for each in now if "ARGUMENT" in each] == [each for each in before if "ARGUMENT" in each], words
        assert set(before) <= set(now), words
        assert all(each.startswith("[") for each in set(now) - set(before)), words


def test_no_two_options_of_a_command_share_a_flag():
    root = typer.main.get_command(commands())
    for declared in COMMANDS:
        command = root
        for word in declared.words:
            command = command.commands[word]
        flags = [each.opts[0] for each in command.params]
        assert len(flags) == len(set(flags)), declared.usage


def test_a_spelling_is_of_a_field_that_exists():
    commands()
    for declared in (each for each in COMMANDS if each.spellings):
        assert declared.spellings.keys() <= operations()[declared.operation].input.model_fields.keys(), declared.usage


def test_the_summaries_in_lists_are_those_of_the_registry():
    assert written_summaries() == {name: each.summary for name, each in operations().items()}


def test_the_list_of_commands_loads_no_operation():
    prelude = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    done = run("--help", prelude=prelude, afresh=True)
    assert b"One record, whole" in done.stdout
    assert b"node.operations" not in done.stderr


def test_one_line_gives_an_operation_its_command_its_help_and_a_printer(home):
    how = {"prelude": NEW_OPERATION, "env": home}
    typed = ["knock", "front", "--softly", "--say", "a", "--say", "b", "--extra", '{"n": 1}']
    heard = {"door": "front", "times": 2, "softly": True, "say": ["a", "b"], "extra": {"n": 1}}
    assert run_json(*typed, **how) == {"heard": heard}
    assert run(*typed, **how).stdout.startswith(b"heard:\n  door: front\n  times: 2\n")
    assert all(text in run("knock", "--help", **how).stdout for text in (b"Knock on a door.", b"How often."))
    assert b"Knock on a door." in run("--help", **how).stdout
    assert run_json("knock", "front", "--times", "x", status=2, **how)["error"]["code"] == "usage"


def test_a_new_field_is_an_option_of_a_command_that_is_written_by_hand():
    assert all(text in run("send", "--help", prelude=NEW_FIELD).stdout for text in (b"--urgency", b"Hurry."))


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("send a@a.test --subject S --body B --expect soon", 2),
        ("send --batch F --separately", 2),
        ("keys rotate --only recovery", 2),
        ("changes --since -1", 2),
        ("agent add bot --budget -1", 2),
        ("share x", 2),
        ("new note --title T --facet colour", 2),
        ("new note --title T --body B --file F", 2),
        ("erase x", 2),
        ("eject", 2),
        ("list --limit 1000001", 2),
        ("why x --limit 1001", 1),
        ("claim x --seconds 0", 1),
        ("list --lifecycle soon", 1),
    ],
)
def test_a_mistake_is_wrong_usage_or_a_refusal(home, line, status):
    error = run_json(*line.split(), env=home, status=status)["error"]
    assert error["code"] == ("usage" if status == 2 else "input_invalid")


def test_options_before_the_command_and_words_that_name_other_commands(home):
    made = run_json("--home", home["TIDINGS_HOME"], "new", "note", "--title", "list", "--body", "show")
    found = json.loads(run("--json", "search", "list", "show", env=home).stdout)
    assert [each["id"] for each in found["items"]] == [made["id"]]


def test_every_option_says_what_it_is_for():
    def unexplained(command, words):
        for name, each in getattr(command, "commands", {}).items():
            yield from unexplained(each, f"{words} {name}")
        yield from (f"{words} {each.opts[0]}" for each in command.params if each.opts[0][0] == "-" and not each.help)

    assert list(unexplained(typer.main.get_command(commands()), "tidings")) == []
