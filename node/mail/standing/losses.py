"""Tells a member that a reader holds mail of theirs which this home does not know. All in the caller's transaction.

Proof of that is a unit under the member's own signature. Someone whose program cannot send proof is heard only after a
restore, which may have lost them too, and the alarm then says that it is only their word.
"""

from federation.core.errors import TidingsError
from federation.core.history import TrustedHistory
from federation.core.ids import cid
from federation.core.thefts import is_lost_by_restore
from federation.core.units import Correction, Evidence, Message, Revision
from node.attention import alarms
from node.errors import NodeCode
from node.mail.inbound.unit_writer import UnitWriter

_TITLE = 80
_UNPROVED = 4  # from one sender at a time. It offers held evidence again daily, so the rest follow as these are cleared


def report(
    writer: UnitWriter, history: TrustedHistory, kid: bytes, unit: Message | Revision | Correction, *, is_here: bool
) -> None:
    """Raise the alarm for a unit that the key `kid` signed. With `is_here`, only the fact of its sending is unknown.

    A reader takes nothing more under a key that has been replaced. So one alarm covers all that it holds under that
    key, and a later reset, which makes it ask again, is no news.
    """
    id_ = unit.record if isinstance(unit, Correction) else unit.id
    # The words of a record that is here may be erased, so no alarm keeps them.
    title = None if is_here else unit.subject if isinstance(unit, Message) else getattr(unit, "title", None)
    named = f"{title[:_TITLE]!r} ({cid(id_)})" if title else cid(id_)
    is_answered, is_restores = _is_answered(writer, id_), is_lost_by_restore(history, kid)
    lost = "that a restore has lost here" if is_restores else "that this home knows nothing of sending"
    if is_answered:
        problem = f"has answered a request under your signature {lost}: {named}. No `status` can count that answer."
    else:
        problem = f"holds mail under your signature {lost}, such as {named}."
    if not is_restores:
        remedy = "They get no corrections unless you `share` it." if is_here else "Tell them whether to trust it."
        remedy = f"A thief may have sent it. {remedy}"
    elif is_answered:
        remedy = "If you still need it, send the request again."
    else:
        remedy = "You cannot correct it, and they are shown that. If it matters, send what holds now."
    is_replaced = history.current.key("signing").kid != kid
    occasion = f"{kid.hex()} {is_replaced} {cid(id_) if is_here or is_answered else ''}"
    _sound(writer, f"{problem} {remedy}", occasion)


def note_unproved_answer(writer: UnitWriter, history: TrustedHistory, unit: Evidence) -> None:
    """Raise the alarm for evidence that is about nothing here, if a restore can explain that."""
    if not any(link.entry.action in ("restore", "recover") for link in history.links):
        return
    if alarms.count_standing(writer.db, NodeCode.RECORD_LOST, _subject(writer, "answer")) >= _UNPROVED:
        return
    if _is_answered(writer, unit.request) and writer.reader.by_id(unit.request) is None:
        problem = (
            f"says that they have answered a request that this home does not have, {cid(unit.request)}. A restore may "
            "have lost it, but their program can give no proof. If you know them, ask what it was, and send it again."
        )
        _sound(writer, problem, f"answer {cid(unit.request)}")


def _is_answered(writer: UnitWriter, request: bytes) -> bool:
    sql = "SELECT 1 FROM held WHERE id = ? AND member = ? AND sender = ? AND kind = 'evidence' LIMIT 1"
    return bool(writer.db.execute(sql, (request, writer.member.principal, writer.sender.principal)).get)


def _subject(writer: UnitWriter, occasion: str) -> str:
    return f"{cid(writer.member.principal)} {cid(writer.sender.principal)} {occasion}"


def _sound(writer: UnitWriter, problem: str, occasion: str) -> None:
    error = TidingsError(NodeCode.RECORD_LOST, f"{writer.sender.address or cid(writer.sender.principal)} {problem}")
    alarms.sound(writer.db, error, _subject(writer, occasion), member=writer.member.principal, own=False)
