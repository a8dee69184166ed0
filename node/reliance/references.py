"""Strong references: where something is, and exactly which version of it was seen. Nothing here uses the network."""

import hashlib
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import quote, unquote

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from federation import json_text
from federation.core.ids import cid
from federation.core.parts import Boundary, Reference, Word
from federation.core.wire import first_fault
from node.errors import invalid
from node.fields import moment

Freshness = Literal["current", "revised", "superseded", "retracted", "unknown"]

RECORD, FILE, GIT = "tidings:", "file:", "git:"
SCHEMES = (RECORD, FILE, GIT, "http://", "https://")

_Part = Annotated[str, Field(min_length=1, max_length=1000)]


class Ref(BaseModel):
    """As text it is `LOCATION@VERSION,authority=…,observed=…,role=…,boundary=…`, each part percent-encoded."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    location: Annotated[_Part, Field(pattern=f"^({'|'.join(SCHEMES)}).")]
    version: _Part
    authority: _Part | None = None
    observed: _Part | None = None
    role: Word | None = None
    boundary: Boundary = "shareable"

    def __str__(self) -> str:
        (_, location), (_, version), *rest = ((k, quote(v, ":/")) for k, v in vars(self).items() if v is not None)
        return ",".join([f"{location}@{version}", *(f"{name}={value}" for name, value in rest)])

    @classmethod
    def of(cls, reference: Reference) -> Self:
        where = {"location": RECORD + cid(reference.record), "version": cid(reference.version)}
        about = {"authority": cid(reference.authority), "observed": moment(reference.observed)}
        return cls.model_validate({**where, **about, "role": reference.role, "boundary": reference.boundary})

    @classmethod
    def parse(cls, text: str) -> Self:
        first, *rest = text.strip().split(",")
        location, _, version = first.rpartition("@")
        if not location and not first.startswith("{"):
            raise invalid("A strong reference is LOCATION@VERSION. `tidings ref make` gives one.")
        pairs = [("location", location), ("version", version), *(each.partition("=")[::2] for each in rest)]
        try:
            fields = json_text.read(text) if first.startswith("{") else {k.strip(): unquote(v) for k, v in pairs}
            if isinstance(fields, dict) and str(fields.get("location")).startswith((FILE, GIT)):
                fields.setdefault("boundary", "private")
            return cls.model_validate(fields)
        except ValueError as error:
            fault = first_fault(error) if isinstance(error, ValidationError) else "it is not JSON"
            raise invalid(f"That is not a strong reference ({fault}). `tidings ref make` gives one.") from None

    @property
    def is_on_this_machine(self) -> bool:
        return self.location.startswith((FILE, GIT))


def present_version(location: str, commit: str | None = None) -> str | None:
    """Return a file's digest, or a repository's commit (by default, HEAD). None if there is no such thing."""
    if location.startswith(GIT):
        return _commit(location, commit or "HEAD")
    try:
        if not (path := Path(location.removeprefix(FILE))).is_file():
            return None
        with path.open("rb") as file:
            return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
    except (OSError, ValueError):
        return None


def check_on_this_machine(ref: Ref) -> Freshness:
    now = present_version(ref.location)
    if ref.location.startswith(FILE):
        if now is None:  # an absent folder may only be a disk that is not mounted
            path = Path(ref.location.removeprefix(FILE))
            with suppress(OSError):
                return "retracted" if path.parent.is_dir() and not path.exists() else "unknown"
            return "unknown"
        return "current" if now == ref.version else "revised"
    then = _commit(ref.location, ref.version)
    return "unknown" if now is None or then is None else "current" if now == then else "revised"


def _commit(location: str, name: str) -> str | None:
    words = ["git", "-C", location.removeprefix(GIT), "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}"]
    try:
        return subprocess.run(words, capture_output=True, text=True, timeout=30, check=True).stdout.strip()
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
