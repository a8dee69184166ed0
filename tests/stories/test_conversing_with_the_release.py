"""Running nodes converse, where one of them or its relay knows nothing of open connections."""

from contextlib import closing

import pytest

from tests.stories.released import Release
from tests.stories.test_a_buyer_leaves import join
from tests.world import query, until

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("released", ["relay", "node"])
def test_every_message_arrives_once_and_is_acknowledged(world, released_source, released):
    with closing(Release(released_source)) as release:
        a, b = world.domain("a.test"), world.domain("b.test")
        if released == "relay":
            release.serve(b)
        a.directory.start(), b.directory.start()
        ann, bob = join(world, a, "ann"), join(world, b, "bob", release if released == "node" else None)
        ann.call("allow", who="b.test"), bob.call("allow", who="a.test")
        ann.node.start(), bob.node.start(**(release.how if released == "node" else {}))
        subjects = [f"Word {number}" for number in range(12)]
        for count, subject in enumerate(subjects, 1):
            for sender, reader in ((ann, bob), (bob, ann)):
                sender.send(reader, subject)
                until(lambda reader=reader, count=count: len(reader.subjects()) >= count, 10)
        until(lambda: not any(each.call("outbox")["items"] for each in (ann, bob)))
        assert ann.subjects() == bob.subjects() == subjects
        until(lambda: not any(query(each.folder.store("relay").path, "SELECT 1 FROM ciphertexts") for each in (a, b)))
        assert "Cannot" not in ann.node.log.read_text() + bob.node.log.read_text()
