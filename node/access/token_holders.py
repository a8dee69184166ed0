"""Who may hold a token besides the member whom it names.

An administrator sees each token that they issue. That is unavoidable for a member's first, and for one that the owner
issues on the machine to a member who has no other. Any further one is *lent*: it counts as its issuer's too, and so do
the tokens that come from it.
"""

from federation.service.transactions import Connection
from node.store.events import Origin


def note(db: Connection, grant: bytes, member: bytes, by: Origin) -> None:
    """Say who holds a new grant's token. This is a part of its projection, before its row is written."""
    sql = "INSERT INTO token_holders SELECT ?, holder FROM token_holders WHERE grant = ?"
    db.execute(sql, (grant, by.grant))
    earlier = "SELECT 1 FROM grants WHERE member = ? AND agent IS NULL AND (? OR revoked IS NULL) LIMIT 1"
    if by.person != member and db.rows(earlier, (member, by.grant is not None)):
        db.execute("INSERT INTO token_holders VALUES (?, ?) ON CONFLICT DO NOTHING", (grant, by.person))


def behind(db: Connection, member: bytes, grant: bytes | None) -> set[bytes]:
    """Return the people who could be calling as that member, under that grant."""
    return {member, *(holder for (holder,) in db.rows("SELECT holder FROM token_holders WHERE grant = ?", (grant,)))}


def lent_by(db: Connection, member: bytes) -> list[bytes]:
    """List the unrevoked grants that a member has lent."""
    sql = "SELECT id FROM token_holders JOIN grants ON id = grant WHERE holder = ? AND revoked IS NULL ORDER BY seq"
    return [id_ for (id_,) in db.rows(sql, (member,))]
