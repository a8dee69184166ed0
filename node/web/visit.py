"""One request of someone who is signed in: what they asked, what they typed, and the way to the operations."""

import hashlib
import json
import secrets
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, TypeVar
from urllib.parse import urlencode

from starlette.convertors import IntegerConvertor, register_url_convertor
from starlette.datastructures import FormData, QueryParams
from starlette.responses import Response

from federation.core.errors import TidingsError
from node.errors import NodeCode
from node.operations.context import Context
from node.operations.registry import dispatch

Json = dict[str, Any]

_TRAIL = 20


class _Number(IntegerConvertor):
    """`{name:number}` in a page's path. Starlette's own `int` takes more digits than Python will convert."""

    regex = "[0-9]{1,15}"


register_url_convertor("number", _Number())


@dataclass(frozen=True)
class Done:
    """What an action says on the next page."""

    message: str
    to: str | None = None
    """By default, the page that it was on."""
    problem: str | None = None
    secret: Json | None = None


@dataclass
class SignIn:
    token: str | None
    """None for the home's owner."""
    expires: float
    last_sign_out: bytes
    csrf: str = field(default_factory=secrets.token_hex)
    done: Done | None = None


@dataclass(frozen=True)
class Screen:
    template: str
    values: Json
    is_live: bool = False
    """It follows the workspace without a reload."""


class Visit:
    def __init__(self, context: Context, path: str, query: QueryParams, form: FormData) -> None:
        self._context, self._seen = context, hashlib.sha256()
        self.path, self.query, self.form = path, query, form
        self.error: TidingsError | None = None
        """Why the action failed, if the page is shown again for that."""
        self.uploads: list[Json] = []
        self.is_redrawn = False
        """The form that failed is on the page again."""
        self.stays_signed_in = False
        """Its action ends the member's tokens and sign-ins, and this browser is to be spared."""

    def call(self, operation: str, /, **arguments: Any) -> Json:
        """Call an operation, leaving out each argument that is None."""
        given = {name: each for name, each in arguments.items() if each is not None}
        result = dispatch(self._context, operation, given)
        self._seen.update(json.dumps({**result, "head": 0, "as_of": 0}).encode())
        return result

    def call_alone(self, operation: str, /, **arguments: Any) -> Json:
        """Call an operation and close the workspace, for a response that goes on after the visit."""
        with closing(self._context):
            return dispatch(self._context, operation, arguments)

    def maybe(self, operation: str, /, **arguments: Any) -> Json | None:
        """Call an operation, or return None if what it names is hidden, absent, or not of the kind."""
        try:
            return self.call(operation, **arguments)
        except TidingsError as error:
            if error.code not in (NodeCode.NOT_FOUND, NodeCode.NOT_AUTHOR, NodeCode.INPUT_INVALID):
                raise
            return None

    def paged(self, operation: str, /, **arguments: Any) -> Json:
        """Fetch a page of a list, with its neighbours' addresses. `trail` has the cursors of the pages before."""
        after, trail = self.asked("after"), (self.asked("trail") or "").split()
        found = self.call(operation, after=after, **arguments)
        older = self.here(after=found["next"], trail=" ".join([*trail, after][-_TRAIL:]) if after else None)
        newer = self.here(after=trail[-1] if trail else None, trail=" ".join(trail[:-1]))
        first = self.here(after=None, trail=None)
        return found | {"older": found["next"] and older, "newer": after and newer, "newest": trail and first}

    def here(self, **changes: str | None) -> str:
        pairs = [pair for pair in self.query.multi_items() if pair[0] not in changes]
        query = urlencode(pairs + [(name, value) for name, value in changes.items() if value])
        return f"{self.path}?{query}" if query else self.path

    def asked(self, name: str) -> str | None:
        return self.query.get(name, "").strip() or None

    def typed(self, name: str) -> str | None:
        return self.text(name).strip() or None

    def fields(self, *names: str) -> Json:
        return {name: self.typed(name) for name in names}

    def text(self, name: str) -> str:
        """Read a field of the form, without the carriage returns that a browser adds."""
        return value.replace("\r\n", "\n") if isinstance(value := self.form.get(name), str) else ""

    def ticked(self, name: str) -> list[str]:
        """List a field's values. Each may be several, between spaces or commas."""
        values = (each for each in self.form.getlist(name) if isinstance(each, str))
        return list(dict.fromkeys(word for each in values for word in each.replace(", ", " ").split()))

    def posted(self, action: str, id_: str = "") -> FormData:
        """Return what was typed into that form, if it is the one that failed."""
        if (self.text("do"), self.text("id")) != (action, id_):
            return FormData()
        self.is_redrawn = True
        return self.form

    @property
    def is_administrator(self) -> bool:
        return self._context.caller.is_administrator

    @property
    def stamp(self) -> str:
        """A digest of all that the page was made from."""
        return self._seen.hexdigest()


Show = TypeVar("Show", bound=Callable[..., Screen | Response])
Act = Callable[[Visit], Done]

PAGES: dict[str, Callable[..., Screen | Response]] = {}
ACTIONS: dict[str, Act] = {}


def page(path: str) -> Callable[[Show], Show]:
    def register(show: Show) -> Show:
        PAGES[path] = show
        return show

    return register


def action(act: Act) -> Act:
    """Register an action. A form posts to its own page, and names its action in `do`."""
    ACTIONS[act.__name__] = act
    return act


def plain_action(name: str, message: str, fields: Sequence[str] = ("id", "reason"), to: str | None = None) -> None:
    """Register an action that calls the operation of its name with those fields of the form, and then says so."""
    ACTIONS[name] = lambda visit: done(visit.call(name, **visit.fields(*fields)), message, to)


def done(result: Json, message: str, to: str | None = None) -> Done:
    problems = [each["message"] for each in (result.get("error"), *result.get("problems", ())) if each]
    if result.get("halted"):
        problems.append("It is saved, but the gate has halted it. See Approvals.")
    return Done(message, to, " ".join(problems) or None)
