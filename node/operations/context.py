"""What an operation is given: who calls, through which surface, on which home.

Custody and the network are imported when first used, here and in the operations, so a local command loads neither.
"""

from collections.abc import Awaitable, Callable, Coroutine
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from federation.core.errors import TidingsError
from federation.service.transactions import Connection
from node.custody.passphrase import Passphrases
from node.errors import NodeCode
from node.home import Home
from node.records.call_context import CallContext
from node.workspace import lending

if TYPE_CHECKING:
    from node.custody.vault import Vault
    from node.identity.key_changes import KeyChanger

T = TypeVar("T")


class Context(CallContext):
    """The workspace is opened when it is first needed, since some operations make it."""

    def __init__(
        self, home: Home, channel: str, passphrases: Passphrases, token: str | None = None, *, is_remote: bool = False
    ) -> None:
        super().__init__(channel, token)
        self.home, self.is_remote, self._passphrases = home, is_remote, passphrases
        self.doubt: TidingsError | None = None
        """What could not be checked before the last change of keys."""
        self._loan: lending.Loan | None = None

    @cached_property
    def db(self) -> Connection:
        self._loan, self.has_workspace = lending.borrow(self.home), True
        return self._loan.db

    @cached_property
    def vault(self) -> "Vault":
        from node.custody.vault import Vault

        if self.home.is_standby:
            raise TidingsError(NodeCode.READ_ONLY, f"{self.home.workspace} is an export, and has no keys.")
        return Vault(self.home.custody, self._passphrases)

    def change_keys(self, work: "Callable[[KeyChanger], Awaitable[T]]", member: bytes | None = None) -> T:
        """Do some work on a member's history, by default the caller's, under the identity lock."""
        from node.identity.key_changes import changing_keys

        async def main() -> T:
            principal = member or self.member.principal
            async with changing_keys(self.home, self.db, self.vault, principal, self.channel) as changer:
                done = await work(changer)
                self.doubt = changer.doubt
                return done

        return self.run(main())

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        from federation.service.running import run

        return run(work)

    def release(self) -> None:
        """Give the connection back, for any call in this process to use. The next call here borrows one again."""
        if loan := self._loan:
            del self.db
            self._loan = None
            lending.give_back(self.home, loan)

    def close(self) -> None:
        self.release()
        lending.close_idle(self.home)
