import pytest

from tests.node.mail.outsider import Outsider


@pytest.fixture
async def eve(three, trio):
    """She writes to Bob, who accepts her domain."""
    async with await three[2].client() as client:
        yield Outsider(client, trio[1], await client.resolve(trio[1].address))
