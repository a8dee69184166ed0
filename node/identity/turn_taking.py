"""Takes this home's turns at its members' relays, and stops the home if another copy of it has taken one.

- A beacon is on disk before it is submitted, and is submitted again until the relay has answered. So a crash or a lost
  answer is never mistaken for another copy.
- An answer to a sender leaves only after a turn that was begun after the answer was written. So every copy that lacks
  a confirmed message is behind.
- The members at one relay share the turns of the first of them. So two copies cannot divide the members either. A copy
  may have gone on as another, so a turn that the relay shows for any member, and this home lacks, is put to the test.
- A home that cannot know whether it is behind goes on, opens a gap, and tells its user.
"""

import asyncio
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Self

from federation import clock
from federation.client.relays import Relays
from federation.core.envelope import Envelope
from federation.core.errors import Code, TidingsError
from federation.core.principal import Principal
from federation.core.requests import Collect
from federation.core.turns import Turn, next_turn
from federation.service.errors import Damaged
from federation.service.running import stop, wait_for
from federation.service.transactions import Connection
from node.access import member_states, members
from node.attention import alarms
from node.custody.vault import Vault
from node.errors import NodeCode
from node.home import Home
from node.identity import installations, own_turns
from node.installation.key_files import files, mailboxes
from node.mail import gaps

_GOOD_FOR = 30.0  # longer than a collect waits, whose answer says that the turn is still ours
_JUST_NOW = 1.0
_LEAST_GAP = 0.1  # answers to many senders share one turn
_AFTER_SENDING = 1.0
_AFTER_FAILURE = 15.0
_PATIENCE = 5.0  # with our own relay, for mail that goes to another
_ABOUT_ONE_MEMBER = (Code.NAME_SUSPENDED, Code.SENDER_BLOCKED)

_FORGOTTEN = "Your relay no longer knows when this home last spoke"
_UNANSWERED = "This home never had your relay's answer when it last spoke, and that is too long ago to ask again"
_FENCED = "The keys of the member as whom this home spoke to its relay were replaced elsewhere"


@dataclass
class _AtRelay:
    """What this process knows of the home's turns at one relay."""

    taking: asyncio.Task[None] | None = None
    began: float = -math.inf
    """When the last attempt began, by `clock.elapsed`."""
    known: float = -math.inf
    """When the turn was last known to be ours. It is a date, since a machine that sleeps counts no elapsed time."""
    covered: int = 0
    """The last delivery that was in the outbox when our latest turn began."""
    failure: TidingsError | None = None
    failed: float = -math.inf
    is_slow: bool = False
    has_sent: bool = False
    """Mail has left since the last turn began."""
    overtaken: set[bytes] = field(default_factory=set)
    """The members for whom the relay has shown a turn that this home has not claimed."""

    def is_known_within(self, seconds: float) -> bool:
        return 0 <= clock.exact() - self.known < seconds

    def is_failing(self) -> bool:
        return self.is_slow or (self.failure is not None and clock.elapsed() - self.failed < _AFTER_FAILURE)


class TurnTaker:
    """One process's turns. Leaving its context ends any attempt that is under way."""

    def __init__(self, home: Home, db: Connection, vault: Vault, relays: Relays) -> None:
        self._home, self._db, self._vault, self._relays = home, db, vault, relays
        self._at: defaultdict[str, _AtRelay] = defaultdict(_AtRelay)
        self._sent = asyncio.Event()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await stop(*(at.taking for at in self._at.values() if at.taking))

    async def check(self, member: bytes) -> bool:
        """Take a turn, unless one was taken just now. False if the home is behind, or the relay has not said."""
        if not (relay := self._relay(member)):
            return True
        if not ((at := self._at[relay]).is_known_within(_JUST_NOW) or at.is_slow):
            await self._take(relay, _PATIENCE)
        return at.failure is None and not at.is_slow

    async def before_sending(self, member: bytes) -> None:
        """Take a turn unless it is known to be ours. An outage at our own relay holds up no mail."""
        if relay := self._relay(member):
            at = self._at[relay]
            if not at.is_known_within(_GOOD_FOR) and not at.is_failing():
                await self._take(relay, _PATIENCE)

    async def before_answering(self, member: bytes, delivery: int, *, insist: bool) -> int:
        """Take a turn that covers the delivery, and return the last one covered. With `insist`, a failure is raised."""
        at = self._at[relay := self._relay(member) or ""]
        while at.covered < delivery and (insist or not at.is_failing()):
            await self._take(relay, None if insist else _PATIENCE)
            member_states.require_active(self._db, member)
            if insist and at.failure:
                why = f"Answers wait until your own relay, {relay}, can be told. {at.failure}"
                raise TidingsError(at.failure.code, why, retryable=True)
        return at.covered

    async def before_collecting(self, member: bytes, seen: Sequence[Turn], *, has_mail: bool) -> None:
        """Judge the turns that a collect has shown, and raise if the home is behind."""
        if not self._vault.has(member) or not (relay := self._relay(member)):
            return
        at, ours = self._at[relay], installations.last_turn(self._db, member) if seen else None
        if any(turn != ours and self._is_unclaimed(member, turn, ours) for turn in seen):
            at.known = -math.inf
            at.overtaken.add(member)
            await self._take(relay, None)
            if member in at.overtaken and not at.failure:  # that attempt had begun before we knew
                await self._take(relay, None)
        elif ours in seen and not at.taking and not at.failure and at.known > -math.inf:
            at.known = clock.exact()
        elif has_mail and not at.is_known_within(_GOOD_FOR):
            await self._take(relay, None)
        if member_states.of(self._db, member).state == "behind":
            raise member_states.refusal("behind")

    def after_sending(self, member: bytes, delivery: int) -> None:
        """Note that a delivery has left. A snapshot from before it is behind only once a later turn is taken."""
        if (relay := self._relay(member)) and self._at[relay].covered < delivery:
            self._at[relay].has_sent = True
            self._sent.set()

    async def follow_what_is_sent(self) -> None:
        """Wait until mail has left, and take a turn a moment later, off the path of that mail."""
        await wait_for(self._sent, None)
        await asyncio.sleep(_AFTER_SENDING)
        await self.catch_up()

    async def catch_up(self) -> None:
        """Take a turn at each relay whose members have sent mail since the last."""
        await asyncio.gather(*(self._take(relay, _PATIENCE) for relay, at in list(self._at.items()) if at.has_sent))

    def _relay(self, member: bytes) -> str | None:
        return self._vault.label(member).history.current.relay

    def _is_unclaimed(self, member: bytes, shown: Turn, ours: Turn | None) -> bool:
        """Say whether a turn is past our last. Under a key with which we have taken none, every turn is."""
        if ours and ours.series == shown.series:
            return shown.is_after(ours)
        return self._vault.label(member).history.current.key("signing").kid.startswith(shown.series)

    async def _take(self, relay: str, patience: float | None) -> None:
        """Wait for the attempt that is under way, or for a new one. It goes on when our patience has run out."""
        at = self._at[relay]
        taking = at.taking = at.taking or asyncio.create_task(self._attempt(relay, at))
        await asyncio.wait([taking], timeout=patience)
        if taking.done():
            taking.result()
        else:
            at.is_slow = True

    async def _attempt(self, relay: str, at: _AtRelay) -> None:
        try:
            await asyncio.sleep(max(0, at.began + _LEAST_GAP - clock.elapsed()))
            at.began, at.has_sent = clock.elapsed(), False
            at.covered = await self._take_for_anyone(relay)
            at.known, at.failure = clock.exact(), None
        except Damaged:
            raise
        except TidingsError as error:
            at.failure, at.failed = error, clock.elapsed()
        finally:
            at.taking, at.is_slow = None, False

    async def _take_for_anyone(self, relay: str) -> int:
        """Take a turn for the first member whom the relay will hear. Return the last delivery that it covers."""
        refusal = member_states.refusal("behind")
        for member in self._members("active", "fenced"):
            if self._relay(member) != relay:
                continue
            taken = own_turns.last_taken(self._db, member, relay)
            if member_states.of(self._db, member).state == "fenced":
                if taken:
                    await self._db.write(partial(self._doubt, member=member, why=_FENCED))
                continue
            try:
                me = self._vault.load(member).principal
                if taken and not self._at[relay].is_known_within(_GOOD_FOR):
                    await self._check_memory(me, relay, taken)
                # A copy that the first member's new entry has fenced will go on as the others.
                has_new_entry = taken and taken.beacon.header.sender_head != me.history.head
                if others := set(self._members("active") if has_new_entry else self._at[relay].overtaken):
                    await self._take_for_each(others, member, relay)
                    self._at[relay].overtaken -= others
                return await self._take_for(member, relay)
            except TidingsError as error:
                if error.code == Code.KEY_INACTIVE:  # the check on the member's history will say why
                    await self._db.write(partial(member_states.update, member=member, due=0))
                if error.code not in _ABOUT_ONE_MEMBER:
                    raise
                refusal = error
        raise refusal

    async def _take_for_each(self, others: set[bytes], first: bytes, relay: str) -> None:
        """Take a turn as each of those members but the first."""
        for member in self._members("active"):
            if member in others and member != first and self._relay(member) == relay:
                try:
                    await self._take_for(member, relay)
                except TidingsError as error:
                    if error.code not in (*_ABOUT_ONE_MEMBER, Code.KEY_INACTIVE):
                        raise

    def _members(self, *states: member_states.Activity) -> list[bytes]:
        everyone = (member.principal for member in members.everyone(self._db))
        return [each for each in everyone if member_states.of(self._db, each).state in states and self._vault.has(each)]

    async def _check_memory(self, me: Principal, relay: str, taken: own_turns.TakenBeacon) -> None:
        """Find out whether the relay still has our last turn. If it has lost that, it may have lost a copy's too."""
        ours = Turn.from_id(taken.beacon.header.id)
        if not next_turn(me, ours).is_after(ours) or taken.beacon.header.sender_home != me.home:
            return  # the turn was checked before that change
        [answer] = await self._relays.submit(relay, [taken.beacon])
        if not isinstance(answer, TidingsError):
            remembers = answer.fields.time == taken.received
        elif answer.code == Code.ENVELOPE_EXPIRED:
            remembers = await self._shows(me.id, relay, ours)
        elif not (remembers := answer.code == Code.ENVELOPE_CONFLICT):  # the next beacon tells whose the later turn is
            raise answer
        if not remembers:
            await self._db.write(partial(self._doubt, member=me.id, why=_FORGOTTEN))

    async def _shows(self, member: bytes, relay: str, turn: Turn) -> bool:
        """Say whether a collect shows that turn, or a later one."""
        request = Collect(limit=1, wait=0, reclaim=False, skip=[], turn=bytes(len(turn.id)))
        for mailbox in mailboxes(files(self._home.installation)):
            if (mailbox.prover.principal, mailbox.relay) == (member, relay):
                shown = (await self._relays.collect(relay, mailbox.prover, request)).turn
                return shown is not None and (shown == turn.id or Turn.from_id(shown).is_after(turn))
        return False

    async def _take_for(self, member: bytes, relay: str) -> int:
        def claim(db: Connection) -> tuple[Envelope, int | None]:
            # The keys are read under the lock. A claim with one that was just replaced would lose the new one's count.
            return own_turns.claim(db, self._vault.load(member).principal, relay)

        while True:
            beacon, covered = await self._db.write(claim)
            installations.note_turn(self._home, self._db, member, Turn.from_id(beacon.header.id))
            [answer] = await self._relays.submit(relay, [beacon])
            if not isinstance(answer, TidingsError):
                # Nothing waits for this commit. Without it, the same beacon is only submitted once more.
                noting = self._db.write(partial(own_turns.note_taken, beacon=beacon, received=answer.fields.time))
                noting.add_done_callback(asyncio.Future.exception)
                if covered is not None:
                    return covered
            elif answer.code != Code.ENVELOPE_CONFLICT:
                raise answer
            elif stopped := await self._db.write(partial(self._fall_behind, beacon=beacon)):
                for each in stopped:
                    await installations.halt(self._home, self._db, each, elsewhere_too=False)
                raise member_states.refusal("behind")
            else:
                member_states.require_active(self._db, member)

    def _fall_behind(self, db: Connection, beacon: Envelope) -> list[bytes]:
        """Stop every member, and return them; unless it was, or may have been, this same home that went ahead."""
        if installations.last_turn(db, beacon.header.sender) != Turn.from_id(beacon.header.id):
            return []
        if own_turns.pass_over_if_remade(db, beacon):
            self._doubt(db, beacon.header.sender, _UNANSWERED)
            return []
        # Turns that this copy has since taken as another member say nothing of when the two parted.
        parted = own_turns.last_spoke(db, self._vault.label(beacon.header.sender).history)
        for member in (stopped := [each for each in self._members("active") if self._relay(each)]):
            gaps.open_gap(db, self._vault.label(member).history, parted)
            member_states.update(db, member, state="behind", due=0)
            alarms.resolve(db, member, [NodeCode.TURN_UNCHECKED])
            alarms.sound(db, member_states.refusal("behind"), member.hex(), member=member, again=True)
        return stopped

    def _doubt(self, db: Connection, member: bytes, why: str) -> None:
        """Tell all who share the member's turns that a copy may have spoken. A takeover will reach back to now."""
        own_turns.forget_taken(db, member)
        message = (
            f"{why}, so nobody can say whether a copy of this home has taken mail that this one lacks. Mail goes on. "
            "If this home was never copied or put back from a snapshot, nothing is lost: clear this alarm. "
            "Otherwise run `tidings takeover`, so that contacts send that mail again."
        )
        for each in self._members("active", "fenced"):
            if self._relay(each) == self._relay(member):
                gaps.open_gap(db, self._vault.label(each).history)
                if member_states.of(db, each).state == "active":
                    error = TidingsError(NodeCode.TURN_UNCHECKED, message)
                    alarms.sound(db, error, each.hex(), member=each, again=True)
