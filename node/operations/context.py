"""Who calls, through which surface, on which home."""

from functools import cached_property
from typing import TYPE_CHECKING

from federation.core.errors import TidingsError
from federation.service.transactions import Connection
from node.custody.passphrase import Passphrases
from node.errors import NodeCode
from node.home import Home
from node.records.call_context import CallContext
from node.workspace.opening import open_workspace

if TYPE_CHECKING:
    from node.custody.vault import Vault


class Context(CallContext):
    """The workspace is opened when it is first needed, since some operations make it."""

    def __init__(
        self, home: Home, channel: str, passphrases: Passphrases, token: str | None = None, *, is_remote: bool = False
    ) -> None:
        super().__init__(channel, token)
        self.home, self.is_remote, self._passphrases = home, is_remote, passphrases

    @cached_property
    def db(self) -> Connection:
        return open_workspace(self.home)

    @cached_property
    def vault(self) -> "Vault":
        from node.custody.vault import Vault

        if self.home.is_standby:
            raise TidingsError(NodeCode.READ_ONLY, f"{self.home.workspace} is an export, and has no keys.")
        return Vault(self.home.custody, self._passphrases)

    def close(self) -> None:
        if db := self.__dict__.pop("db", None):
            db.close()
