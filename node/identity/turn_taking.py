"""Takes this home's turns at its members' relays, and stops the home if another copy of it has taken one.

- A beacon is on disk before it is submitted, and is submitted again until the relay has answered. So a crash or a lost
  answer is never mistaken for another copy.
- An answer to a sender leaves only after a turn that was begun after the answer was written. So every copy that lacks
  a confirmed message is behind.
- The members at one relay share the turns of the first of them. So two copies cannot divide the members either.
"""

import asyncio
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

from federation import clock
from federation.client.relays import Relays
from federation.core.envelope import Envelope, check_times, parse_envelope
from federation.core.errors import Code, TidingsError, attempt
from federation.core.principal import Principal
from federation.core.turns import Turn, make_beacon, next_turn
from federation.service.errors import Damaged
from federation.service.running import stop, wait_for
from federation.service.transactions import Connection
from node.access import member_states, members
from node.attention import alarms
from node.custody.vault import Vault
from node.home import Home
from node.identity import gaps, installations
from node.mail.outbound import delivery_status

_GOOD_FOR = 30.0  # longer than a collect waits, whose answer says that the turn is still ours
_JUST_NOW = 1.0
_LEAST_GAP = 0.1  # answers to many senders share one turn
_AFTER_SENDING = 1.0
_AFTER_FAILURE = 15.0
_PATIENCE = 5.0  # with our own relay, for mail that goes to another
_ABOUT_ONE_MEMBER = (Code.NAME_SUSPENDED, Code.SENDER_BLOCKED)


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
        if ours and any(turn.is_after(ours) for turn in seen):
            at.known = -math.inf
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
        for member in self._speaking():
            if self._relay(member) == relay:
                try:
                    return await self._take_for(self._vault.load(member).principal, relay)
                except TidingsError as error:
                    if error.code == Code.KEY_INACTIVE:  # the check on the member's history will say why
                        await self._db.write(partial(member_states.update, member=member, due=0))
                    elif error.code not in _ABOUT_ONE_MEMBER:
                        raise
                    refusal = error
        raise refusal

    def _speaking(self) -> list[bytes]:
        everyone = (member.principal for member in members.present(self._db))
        return [
            each for each in everyone if member_states.of(self._db, each).state == "active" and self._vault.has(each)
        ]

    async def _take_for(self, me: Principal, relay: str) -> int:
        while True:
            beacon, covered = await self._db.write(partial(_claim, me=me, relay=relay))
            installations.note_turn(self._home, self._db, me.id, Turn.from_id(beacon.header.id))
            [answer] = await self._relays.submit(relay, [beacon])
            if not isinstance(answer, TidingsError):
                # Nothing waits for this commit. Without it, the same beacon is only submitted once more.
                self._db.write(partial(_note_taken, beacon=beacon)).add_done_callback(asyncio.Future.exception)
                if covered is not None:
                    return covered
            elif answer.code != Code.ENVELOPE_CONFLICT:
                raise answer
            elif stopped := await self._db.write(partial(self._fall_behind, beacon=beacon)):
                for member in stopped:
                    await installations.halt(self._home, self._db, member, elsewhere_too=False)
                raise member_states.refusal("behind")
            else:
                member_states.require_active(self._db, me.id)

    def _fall_behind(self, db: Connection, beacon: Envelope) -> list[bytes]:
        """Stop every member, and return them; unless it was another process of this same home that went ahead."""
        if installations.last_turn(db, beacon.header.sender) != Turn.from_id(beacon.header.id):
            return []
        for member in (stopped := [each for each in self._speaking() if self._relay(each)]):
            gaps.open_gap(db, self._vault.label(member).history)
            member_states.update(db, member, state="behind", due=0)
            alarms.sound(db, member_states.refusal("behind"), member.hex(), member=member, again=True)
        return stopped


def _claim(db: Connection, me: Principal, relay: str) -> tuple[Envelope, int | None]:
    """Return the beacon to submit, and the last delivery that it covers.

    That is None for an earlier beacon that had no answer: a copy may hold the very same, so it proves nothing.
    """
    now, last = clock.now(), installations.last_turn(db, me.id)
    turn = next_turn(me, last)
    unanswered = db.execute("SELECT beacon FROM turns WHERE member = ? AND relay = ?", (me.id, relay)).get
    if unanswered and last and turn.is_after(last):
        beacon = parse_envelope(unanswered)
        # One that no relay would take now is passed over. Making it again could conflict with itself.
        if beacon.header.sender_home == me.home and attempt(check_times, beacon, now) is None:
            return beacon, None
    beacon = make_beacon(me, turn, now)
    db.execute(
        "INSERT INTO turns VALUES (?, ?, ?, ?, NULL) "
        "ON CONFLICT DO UPDATE SET relay = excluded.relay, id = excluded.id, beacon = excluded.beacon",
        (me.id, relay, turn.id, beacon.data),
    )
    return beacon, delivery_status.last_id(db)


def _note_taken(db: Connection, beacon: Envelope) -> None:
    sql = "UPDATE turns SET beacon = NULL, spoke = ? WHERE member = ? AND beacon = ?"
    db.execute(sql, (beacon.header.created, beacon.header.sender, beacon.data))
