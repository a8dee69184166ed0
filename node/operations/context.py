"""Who calls, through which surface, on which home."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

import apsw

from federation import clock
from federation.core.errors import TidingsError
from federation.core.ids import digest
from federation.service.sqlite import transaction
from node.custody.passphrase import Passphrases
from node.errors import NodeCode
from node.attention import alarms
from node.access import member_states
from node.mail.outbound import delivery_status
from node.workspace.opening import open_workspace
from node.home import Home
from node.fields import Alarm
from node.fields import Write
from node.access import grants
from node.store import events
from node.access import members
from node.access.folder_policies import Access
from node.records.record_events import Cause
from node.access.grants import Caller
from node.records.reader import Reader

if TYPE_CHECKING:
    from node.custody.vault import Vault
    from node.records.writer import Writer

_ALARMS_SHOWN = 5


class Context:
    """The workspace is opened when it is first needed, since some operations make it."""

    def __init__(
        self, home: Home, channel: str, passphrases: Passphrases, token: str | None = None, *, is_remote: bool = False
    ) -> None:
        self.home = home
        self.channel = channel
        self.token = token
        self.is_remote = is_remote
        self.has_news = False
        """The call has queued something for others, and has not tried to deliver it."""
        self.progress: Callable[[str, int, int], None] = lambda *_: None
        self._passphrases = passphrases

    @cached_property
    def db(self) -> apsw.Connection:
        return open_workspace(self.home)

    @cached_property
    def vault(self) -> "Vault":
        from node.custody.vault import Vault

        if self.home.is_standby:
            raise TidingsError(NodeCode.READ_ONLY, f"{self.home.workspace} is an export, and has no keys.")
        return Vault(self.home.custody, self._passphrases)

    @cached_property
    def caller(self) -> Caller:
        """Authorship comes from here, and never from an argument."""
        if self.token is None:
            return Caller(members.owner(self.db))
        return grants.authenticate(self.db, self.token, clock.now())

    def forget_caller(self) -> None:
        self.__dict__.pop("caller", None)

    @property
    def member(self) -> members.Member:
        return members.member(self.db, self.caller.member.principal)

    def cause(self, run: str | None = None) -> Cause:
        caller = self.caller
        grant = caller.grant.id if caller.grant else None
        return Cause(
            actor=caller.member.principal,
            channel=self.channel,
            time=clock.now(),
            agent=caller.agent,
            grant=grant,
            run=run,
        )

    def reader(self, as_of: tuple[str, int] | None = None) -> Reader:
        reader = Reader(self.db, Access(self.db, self.caller))
        if as_of is None:
            return reader
        from node.records import timeline

        unit, when = as_of
        if unit == "seq" and when > (head := events.head(self.db)):
            raise TidingsError(NodeCode.INPUT_INVALID, f"as_of: the workspace is only at {head}.")
        return reader.as_of(when if unit == "seq" else timeline.seq_at(self.db, when))

    @contextmanager
    def changing(self) -> Iterator[None]:
        """One transaction, in which the grant is asked for again: a revocation that came first stops it.

        Whatever those outside must be told of it is queued in it too.
        """
        from node.mail import updates  # a command that only reads never loads it

        with transaction(self.db):
            self.forget_caller()
            member_states.require_active(self.db, self.caller.member.principal, "fenced")
            mark = delivery_status.last_id(self.db)
            yield
            updates.settle(self.db)
            is_news = delivery_status.last_id(self.db) != mark
        if is_news:
            self.home.bell.ring()
            self.has_news = True

    @contextmanager
    def writer(self, request: Write) -> Iterator["Writer"]:
        from node.records.writer import Writer

        with self.changing():
            asked = request.model_dump_json(exclude={"key", "run"}) + type(request).__name__
            yield Writer(self.reader(), self.cause(request.run), request.reason, request.key, digest(asked.encode()))

    def alarms(self) -> list[dict[str, Any]]:
        """The first few that stand, if a person has a workspace open."""
        if "db" not in self.__dict__ or self.caller.agent:
            return []
        found = alarms.standing(self.db, self.alarms_for, _ALARMS_SHOWN)
        return [Alarm(**vars(alarm)).model_dump(mode="json") for alarm in found]

    @property
    def alarms_for(self) -> bytes | None:
        """Whose alarms the caller sees. The owner sees everyone's."""
        return None if (me := self.caller.member).principal == members.owner(self.db).principal else me.principal

    def close(self) -> None:
        if db := self.__dict__.pop("db", None):
            db.close()
