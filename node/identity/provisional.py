"""Says whether a member's own recovery is provisional: it has left a home that has yet to log it."""

from federation.service.transactions import Connection


def awaited_homes(db: Connection, member: bytes) -> list[str]:
    """List those homes, by the node's own pin of the member. It asks nobody, and costs little before any recovery."""
    sql = (
        "SELECT data FROM member_states JOIN pinned_histories ON principal = member "
        "WHERE member = ? AND recoveries AND state = 'active'"
    )
    if (data := db.execute(sql, (member,)).get) is None:
        return []
    from federation.client.pins import Pin

    return Pin.decode(data).awaited


def explanation(homes: list[str]) -> str:
    return (
        f"Your recovery is provisional, because {' and '.join(homes)}, which you left, has not logged it. "
        "Mail goes on. If that domain returns and had logged another first, yours is void, and this home stops."
    )
