"""The `tidings` command: its exit codes, and the last stop of every error."""

import atexit
import gc
import io
import logging
import os
import re
import sys
from copy import copy
from importlib import import_module
from typing import NoReturn

import typer
from typer.models import CommandInfo, TyperInfo

from federation.core.errors import TidingsError
from tidings.cli.shell import app, report_error

_SUBJECTS = (  # in the order of the help
    "workspace",
    "mail",
    "requests",
    "records",
    "saved",
    "window",
    "folders",
    "team",
    "identity",
    "roles",
    "operator",
    "registrar",
    "upkeep",
    "implementer",
)
_USAGE, _INTERRUPTED = 2, 130
_YOUNG_OBJECTS = 300_000  # a command makes little garbage, and is soon over; a daemon sets this back


def commands(wanted: str | None = None) -> typer.Typer:
    """All of them or, if one has that name, only it: building them all takes longer than most take to run."""
    for subject in _SUBJECTS:
        import_module(f"tidings.cli.{subject}")
        if found := [each for each in app.registered_commands if each.name == wanted]:
            return _only(found, [])
    return _only([], groups) if (groups := [each for each in app.registered_groups if each.name == wanted]) else app


def _only(commands: list[CommandInfo], groups: list[TyperInfo]) -> typer.Typer:
    narrowed = copy(app)
    narrowed.registered_commands, narrowed.registered_groups = commands, groups
    return narrowed


def main() -> NoReturn:
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # none is looked for, and none sees a key
    gc.set_threshold(_YOUNG_OBJECTS)
    atexit.register(gc.freeze)
    logging.getLogger().addHandler(logging.NullHandler())  # only daemons log; a command reports
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = commands(next(iter(sys.argv[1:]), None))(standalone_mode=False, prog_name="tidings")
        sys.stdout.flush()
        sys.exit(status or 0)
    except TidingsError as error:
        _fail(error.code, error.message)
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        advice = f" See `{context.command_path} --help`." if context else ""
        _fail("usage", re.sub(r"(?<![.?])$", ".", error.format_message()) + advice, _USAGE)
    except (KeyboardInterrupt, typer.Abort):
        sys.exit(_INTERRUPTED)
    except BrokenPipeError:
        os._exit(1)  # the reader has gone, and an ordinary exit would try to write to it again
    except FileNotFoundError as error:
        _fail("file_missing", f"{error.filename} does not exist.")
    except OSError as error:
        _fail("system", f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}.")
    except Exception as error:
        if os.environ.get("TIDINGS_DEBUG"):
            raise
        _fail("internal", f"Tidings has a fault: {error!r}. Set TIDINGS_DEBUG=1 to see where, and please report it.")


def _fail(code: str, message: str, status: int = 1) -> NoReturn:
    report_error(code, message, as_json="--json" in sys.argv)
    sys.exit(status)
