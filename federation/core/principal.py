"""A principal as its holder has it: the history, and the private keys that are kept in custody."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from federation.core import cose, limits
from federation.core.entries import Action, Assent, Domicile, Entry, Membership, sign_entry
from federation.core.errors import Code, TidingsError
from federation.core.history import TrustedHistory, judge_history
from federation.core.keys import PrivateKey, PublicKey, Purpose
from federation.core.requests import NameClaim

CUSTODY: tuple[Purpose, ...] = ("root", "signing", "encryption")


@dataclass(frozen=True)
class Proposal:
    """A signed entry that no directory has taken yet, and the custody keys that it brings in."""

    entry: bytes
    keys: tuple[PrivateKey, ...]


@dataclass(frozen=True)
class Principal:
    history: TrustedHistory
    keys: tuple[PrivateKey, ...]
    """The active keys, and earlier encryption keys that mail in flight may still need."""

    @classmethod
    def create(
        cls,
        recovery: PublicKey,
        installation: PublicKey,
        now: int,
        capabilities: Sequence[str] = (),
        workspace: Membership | None = None,
        owner: "Principal | None" = None,
    ) -> Self:
        """A new principal, with no home yet. The private halves of the two given keys are kept elsewhere."""
        keys = tuple(PrivateKey.generate(purpose) for purpose in CUSTODY)
        if workspace and owner:
            workspace = owner.assent_to(workspace, keys[0].kid)
        public = [recovery, *(key.public for key in keys), installation]
        entry = Entry(
            action="create",
            position=0,
            time=now,
            versions=[limits.VERSION],
            capabilities=list(capabilities) or None,
            workspace=workspace,
            keys=public,
        )
        return cls(judge_history(None, [sign_entry(entry, keys[0])], now), keys)

    @property
    def id(self) -> bytes:
        return self.history.principal

    @property
    def home(self) -> str:
        if self.history.home is None:
            raise TidingsError(Code.PRINCIPAL_UNKNOWN, "This principal has not joined a domain.")
        return self.history.home

    def holds(self, purpose: Purpose) -> bool:
        return any(key.kid == self.history.current.key(purpose).kid for key in self.keys)

    def key(self, purpose: Purpose) -> PrivateKey:
        kid = self.history.current.key(purpose).kid
        for key in self.keys:
            if key.kid == kid:
                return key
        raise TidingsError(Code.KEY_INACTIVE, f"The active {purpose} key is not one that is kept here.")

    def propose(
        self,
        now: int,
        *,
        action: Action = "update",
        since: int | None = None,
        replace: Sequence[Purpose] = (),
        installations: Sequence[PublicKey] | None = None,
        home: Domicile | None = None,
        relay: str | None = None,
        recovery: PublicKey | None = None,
        signer: PrivateKey | None = None,
        capabilities: Sequence[str] = (),
        removed: Sequence[bytes] = (),
        workspace: Membership | None = None,
    ) -> Proposal:
        """The next entry. What is not named stays as it is, and the root signs unless `signer` is given.

        A recovery with a `workspace` is one to which the present root assents, and so is no departure.
        """
        current, fresh = self.history.current, tuple(PrivateKey.generate(purpose) for purpose in replace)
        coming = [*(key.public for key in fresh), *(installations or ()), *filter(None, [recovery])]
        going = {key.purpose for key in coming} | ({"installation"} if installations is not None else set())
        new_root = next((key for key in fresh if key.purpose == "root"), None)
        if workspace and new_root and action == "recover":
            workspace = self.assent_to(workspace, new_root.kid)
        entry = Entry(
            action=action,
            position=current.position + 1,
            previous=self.history.head,
            time=now,
            since=since,
            home=home or current.home,
            relay=relay or (home.domain if home and home.domain != self.history.home else current.relay),
            versions=[limits.VERSION],
            capabilities=list(capabilities) or current.capabilities,
            removed=list(removed) or None,
            workspace=workspace,
            keys=[key for key in current.keys if key.purpose not in going] + coming,
        )
        return Proposal(sign_entry(entry, signer or self.key("root"), new_root), fresh)

    def assent_to(self, workspace: Membership, root: bytes) -> Membership:
        """Add the present root's word that the entry which says this, and has that root key, is the workspace's."""
        assent = Assent(previous=self.history.head, root=root).encode()
        return workspace.model_copy(update={"assent": cose.sign("assent", assent, self.key("root"))})

    def propose_home(self, home: Domicile, now: int, relay: str | None = None) -> Proposal:
        """The first root could name another first home, with nobody's acceptance. So it goes when there is one."""
        return self.propose(now, home=home, relay=relay, replace=() if self.history.home else ["root"])

    def following(self, history: TrustedHistory, fresh: Sequence[PrivateKey] = ()) -> Self:
        """Under a later history. Root and signing keys that it has replaced are let go."""
        active = {key.kid for key in history.current.keys}
        keys = (key for key in dict.fromkeys((*self.keys, *fresh)) if key.kid in active or key.purpose == "encryption")
        return type(self)(history, tuple(keys))

    def after(self, proposal: Proposal, now: int) -> Self:
        return self.following(judge_history(self.history, [proposal.entry], now), proposal.keys)

    def claim(self, name: str) -> bytes:
        """Histories are public, so a directory binds a name to one only on its root's word."""
        return cose.sign(
            "claim", NameClaim(domain=self.home, name=name, head=self.history.head).encode(), self.key("root")
        )
