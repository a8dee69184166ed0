"""Whose name a principal has, when it has left its workspace, and who signs in its place. See `specs/workspaces.md`.

Every function here is pure.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from federation.core import cose, limits
from federation.core.attestation import TrustedIdentity
from federation.core.descriptor import TrustedDescriptor
from federation.core.entries import Assent, Link, Membership
from federation.core.errors import Code, TidingsError, any_fault, clock_skew
from federation.core.history import TrustedHistory, read_branch
from federation.core.principal import Principal
from federation.core.recoveries import previous_home
from federation.core.requests import Entries, TenureShown
from federation.core.wire import Defaulted, Domain, Hash, Time, Wire


class HeirAppointment(Wire):
    """The word of an owner's root key, as of the entry `head`, that `heir` signs in the place of `principal`."""

    principal: Hash
    heir: Hash
    head: Hash
    time: Time


class Succession(Wire):
    """An appointment, with the workspace's branch of the member's history and the owner's history."""

    member: Entries
    owner: Entries
    appointment: bytes


class Tenure(Wire):
    """A directory's word on the workspace's branch of a principal's history. With no `head`, it knows of none."""

    domain: Domain
    principal: Hash
    time: Time
    head: Hash | None = None
    void: Defaulted[bool] = False
    """Its operator has found that the claim was not made by a workspace of this principal's."""


@dataclass(frozen=True)
class TrustedTenure:
    """Made only by `judge_tenure`."""

    branch: TrustedHistory | None
    """The workspace's branch, if the principal has departed from it."""
    is_void: bool


@dataclass(frozen=True)
class TrustedSuccession:
    """Made only by `judge_succession`. Whether the owner's root is still active is for `require_standing` to say."""

    data: bytes
    appointment: HeirAppointment
    member: TrustedHistory
    owner: TrustedHistory

    @property
    def rank(self) -> tuple[int, int, int]:
        return (*self.owner.epoch, self.appointment.time)

    def rests_on(self, branch: TrustedHistory) -> bool:
        ours, theirs = deciding_entry(branch), deciding_entry(self.member)
        return bool(ours and theirs and ours.name == theirs.name)

    def require_heir(self, history: TrustedHistory) -> None:
        # 4. The heir is the one appointed, and its first entry names the same workspace and member.
        said, wanted = history.links[0].entry.workspace, (self.owner.principal, self.member.principal)
        if history.principal != self.appointment.heir or not said or (said.owner, said.succeeds) != wanted:
            raise _invalid("The history is not that of the heir whom the owner has appointed.")

    def require_standing(self, claimed: TrustedHistory, owner: TrustedHistory) -> None:
        """`claimed` and `owner` are what the reader has had from elsewhere: the workspace's branch, and the owner's."""
        # 5. The claim is the one that the reader knows.
        if not self.rests_on(claimed):
            raise _invalid("The appointment rests on another claim than the one that was logged.")
        # 6. The root that signed is the owner's active one.
        if not owner.has(self.owner.head) or owner.current.key("root") != self.owner.current.key("root"):
            raise _invalid("The appointment is signed by a root key that is not the owner's active one.")

    def require_no_older_than(self, earlier: "TrustedSuccession") -> None:
        # 7. Only a later appointment replaces one.
        if self.data != earlier.data and self.rank <= earlier.rank:
            raise _invalid("A later appointment is known.")

    def vouch_for(self, heir: TrustedIdentity) -> TrustedIdentity:
        """Return the heir's identity as one that signs for the member."""
        self.require_heir(heir.history)
        return replace(heir, succession=self.data)


def deciding_entry(history: TrustedHistory) -> Link | None:
    """Find the first entry that lists the capability. It says for good whether the principal is a workspace's."""
    return next((link for link in history.links if "workspace" in (link.entry.capabilities or ())), None)


def membership_of(history: TrustedHistory) -> Membership | None:
    return link.entry.workspace if (link := deciding_entry(history)) else None


def departure(history: TrustedHistory, branch: TrustedHistory) -> Link | None:
    """Find the recovery by which `history` has left the workspace that claims it in `branch`, if it has."""
    claim = deciding_entry(branch)
    if not (claim and claim.entry.workspace and claim.entry.workspace.personal):
        return None
    shared = history.shared_with(branch.through(claim.entry.position))
    after = history.links[shared:]
    # A recovery may override the claim. An entry that a root signed in its place shows that it never stood.
    if shared <= claim.entry.position and after and after[0].entry.action != "recover":
        return None
    for link in filter(_is_recovery, after):
        if not (membership := _assented(link, history.links[link.entry.position - 1])):
            return link
        if not membership.personal:
            break
    return None


def doubtful_recoveries(history: TrustedHistory) -> list[Link]:
    """List the recoveries that may be departures: those that may have overridden a claim, or the first after one."""
    if not history.recovered:
        return []
    undecided = history.links[: decided.entry.position + 1] if (decided := deciding_entry(history)) else history.links
    return [*filter(_is_recovery, undecided), *filter(None, [departure(history, history)])]


def weigh(
    history: TrustedHistory, known: TrustedHistory | None, tenures: Mapping[str, TrustedTenure]
) -> tuple[TrustedHistory | None, bool]:
    """Return the workspace's branch from which the history has departed, if any, and whether its claim is void."""
    branches = [known, history, *overridden_branches(history), *(each.branch for each in tenures.values())]
    left = [(link.entry.position, each) for each in filter(None, branches) if (link := departure(history, each))]
    if not left:
        return None, False
    # The first departure counts. A later claim may be one that the leaver has made up.
    branch = min(left, key=lambda pair: pair[0])[1]
    claim = deciding_entry(branch) or branch.links[0]
    homes = (tenures.get(domain) for domain in branch.through(claim.entry.position).homes())
    return branch, any(each and each.is_void and each.branch and each.branch.has(claim.name) for each in homes)


def _was_its_own(history: TrustedHistory) -> bool:
    """Say whether the reader has seen the principal declare itself its own, before any recovery."""
    return any(
        not each.recovered and deciding_entry(each) and not membership_of(each) for each in overridden_branches(history)
    )


def overridden_branches(history: TrustedHistory) -> Iterator[TrustedHistory]:
    """Yield each branch that the reader followed before a recovery overrode it, if it still has the whole of it."""
    lost = {link.name: link for link in history.overridden if not _is_recovery(link)}
    parents = {link.entry.previous for link in lost.values()}
    for tip in (link for link in lost.values() if link.name not in parents):
        run = [tip]
        while parent := lost.get(run[-1].entry.previous or b""):
            run.append(parent)
        if history.has(run[-1].entry.previous or b""):
            yield TrustedHistory((*history.links[: run[-1].entry.position], *reversed(run)))


def keepers(history: TrustedHistory, known: TrustedHistory | None = None) -> list[str]:
    """List the domains that may know of a claim: each doubtful recovery's previous home, and the homes it overrode."""
    doubtful, homes = doubtful_recoveries(history), []
    if not known and (not doubtful or _was_its_own(history)):
        return []
    for link in doubtful:
        homes += [previous_home(history.links, link.entry.position), link.stamp and link.stamp.overrides]
    homes += [branch.current.home for branch in (*filter(None, [known]), *overridden_branches(history))]
    return list(dict.fromkeys(home.domain for home in homes if home))[: limits.FORMER_HOMES]


def judge_tenure(shown: TenureShown, descriptor: TrustedDescriptor, history: TrustedHistory, now: int) -> TrustedTenure:
    """Judge what a directory says of the principal whose history the reader holds."""
    # 1. One of the domain's attestation keys signed it, a moment ago, about this principal.
    signed = cose.parse("tenure", shown.tenure)
    tenure = Tenure.decode(signed.payload)
    descriptor.verify(signed, tenure.time)
    if (tenure.domain, tenure.principal) != (descriptor.domain, history.principal):
        raise TidingsError(Code.ATTESTATION_MISMATCH, "The tenure is about another domain or principal.")
    if abs(tenure.time - now) > limits.CLOCK_SKEW:
        raise clock_skew("The tenure", tenure.time, now)
    if tenure.head is None:
        return TrustedTenure(None, is_void=False)
    # 2. The entries are a valid history that ends at that head, and has had this domain as its home.
    branch = read_branch(None, shown.entries, now)
    if (branch.principal, branch.head) != (history.principal, tenure.head) or tenure.domain not in branch.homes():
        raise TidingsError(Code.ATTESTATION_MISMATCH, "The entries are not a branch that this domain has kept.")
    # 3. Only a late claim can be void.
    return TrustedTenure(branch if departure(history, branch) else None, tenure.void and is_late(branch))


def is_late(branch: TrustedHistory) -> bool:
    """Say whether the principal was made with no word on its workspace, so that a thief could have added one."""
    return deciding_entry(branch) is not branch.links[0]


def appoint(owner: Principal, member: TrustedHistory, heir: bytes, now: int) -> bytes:
    """Make the encoded succession by which the heir signs in the member's place."""
    appointment = HeirAppointment(principal=member.principal, heir=heir, head=owner.history.head, time=now)
    signed = cose.sign("appointment", appointment.encode(), owner.key("root"))
    return Succession(member=member.entries, owner=owner.history.entries, appointment=signed).encode()


def judge_succession(data: bytes, now: int) -> TrustedSuccession:
    with any_fault(Code.SUCCESSION_INVALID, "The succession is not valid"):
        # 1. It is well-formed, and so are both its histories.
        succession = Succession.decode(data)
        member, owner = (read_branch(None, each, now) for each in (succession.member, succession.owner))
        # 2. The owner's last root signed the appointment.
        signed = cose.parse("appointment", succession.appointment)
        signed.verify(owner.current.key("root"))
        appointment = HeirAppointment.decode(signed.payload)
    if (appointment.principal, appointment.head) != (member.principal, owner.head):
        raise _invalid("The appointment is about another member, or was made at another entry.")
    if appointment.time > now + limits.CLOCK_SKEW:
        raise clock_skew("The appointment", appointment.time, now)
    # 3. The member is a personal member of that owner's workspace.
    if not ((claim := membership_of(member)) and claim.personal and claim.owner == owner.principal):
        raise _invalid("The member's history does not make them a personal member of that workspace.")
    return TrustedSuccession(data, appointment, member, owner)


def reread_succession(data: bytes) -> TrustedSuccession:
    """Read one that was accepted and stored. Its times were judged then, so today's clock has no say."""
    return judge_succession(data, limits.INTEGER)


def _assented(recovery: Link, parent: Link) -> Membership | None:
    """Return what a recovery says of its workspace, if the root before it has assented. No leaver has that key."""
    if (membership := recovery.entry.workspace) and membership.assent:
        with suppress(TidingsError):
            signed = cose.parse("assent", membership.assent)
            signed.verify(parent.entry.key("root"))
            assent = Assent.decode(signed.payload)
            if (assent.previous, assent.root) == (parent.name, recovery.entry.key("root").kid):
                return membership
    return None


def _is_recovery(link: Link) -> bool:
    return link.entry.action == "recover"


def _invalid(why: str) -> TidingsError:
    return TidingsError(Code.SUCCESSION_INVALID, why)
