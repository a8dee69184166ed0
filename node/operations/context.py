"""Who calls, through which surface, on which home."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from federation import clock
from federation.core.errors import TidingsError
from federation.core.ids import digest
from federation.service.sqlite import Damaged, storage_errors
from federation.service.transactions import Connection
from node.access import grants, member_states, members
from node.access.folder_policies import Access
from node.access.grants import Caller
from node.attention import alarms
from node.custody.passphrase import Passphrases
from node.errors import NodeCode, invalid
from node.fields import ShownAlarm
from node.home import Home
from node.records.items import Write
from node.records.reader import Reader
from node.store import events
from node.store.events import Origin
from node.workspace.opening import open_workspace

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
    def db(self) -> Connection:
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
        return members.by_principal(self.db, self.caller.member.principal)

    def origin(self, run: str | None = None) -> Origin:
        caller = self.caller
        grant = caller.grant.id if caller.grant else None
        return Origin(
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
            raise invalid(f"as_of: the workspace is only at {head}.")
        return reader.as_of(when if unit == "seq" else timeline.seq_at(self.db, when))

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Open the call's transaction, and ask for the grant again in it: a revocation that came first stops it."""
        with self.db.transaction() as transaction:
            self.forget_caller()
            member_states.require_active(self.db, self.caller.member.principal, "fenced")
            yield
        self.has_news |= transaction.wakes

    @contextmanager
    def writer(self, request: Write) -> Iterator["Writer"]:
        from node.records.writer import Writer

        with self.changing():
            asked = request.model_dump_json(exclude={"key", "run"}) + type(request).__name__
            yield Writer(self.reader(), self.origin(request.run), request.reason, request.key, digest(asked.encode()))

    def alarms(self) -> list[dict[str, Any]]:
        """List the first few alarms that stand, if a person has a workspace open."""
        with suppress(Damaged), storage_errors():  # `verify` must still give its result
            if "db" in self.__dict__ and not self.caller.agent:
                found = alarms.standing(self.db, self.alarms_for, _ALARMS_SHOWN)
                return [ShownAlarm(**vars(alarm)).model_dump(mode="json") for alarm in found]
        return []

    @property
    def alarms_for(self) -> bytes | None:
        """Whose alarms the caller sees. The owner sees everyone's."""
        return None if (me := self.caller.member).principal == members.owner(self.db).principal else me.principal

    def close(self) -> None:
        if db := self.__dict__.pop("db", None):
            db.close()
