"""Keeps one connection from having the event loop to itself.

Reading a message that has already arrived never waits. So a peer that sends without pause would hold up all other work.
"""

import asyncio

_IN_ONE_TURN = 16


async def give_way(messages_read: int) -> None:
    """Let other tasks run, once for every few messages."""
    if not messages_read % _IN_ONE_TURN:
        await asyncio.sleep(0)
