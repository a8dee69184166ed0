"""A field that is added to `MessageContent` is shown to people, with no edit to a printer or a page."""

import pytest
from pydantic.fields import FieldInfo

from federation.core.errors import TidingsError
from node.mail.message import MessageContent
from node.web.text import TEMPLATES
from tests.node.team import Team
from tidings.cli import mail, records, team


@pytest.fixture
def shown(tmp_path, monkeypatch):
    """A record and an approval, as they would be if messages had a priority."""
    with Team(tmp_path / "home").found() as people:
        people.member("ben")
        record = people.ann.show(people.ann.call("send", to="ben", subject="Hello", body="Text")["id"])
        with pytest.raises(TidingsError, match="approv"):
            people.agent("bot").call("send", to="ben", subject="Hello", body="Text")
        [approval] = people.ann.call("approvals_list")["items"]
    for message in (record, *approval["messages"]):
        message["priority"] = "<high>\x1b"
    monkeypatch.setitem(MessageContent.model_fields, "priority", FieldInfo(annotation=str, default=None))
    return record, approval


def test_each_printer_shows_it(shown, capsys):
    record, approval = shown
    for printer, result in ((records.record, record), (mail._held_message, record), (team._approval, approval)):
        printer(result)
        assert "priority: <high>\\x1b" in capsys.readouterr().out.splitlines()


def test_each_page_shows_it(shown):
    record, approval = shown
    for message in (record, *approval["messages"]):
        assert "priority: <bdi>&lt;high&gt;\\x1b</bdi>" in TEMPLATES.get_template("parts.html").module.content(message)
    for page in ("thread", "held_message", "approval"):
        assert "p.content(m" in TEMPLATES.loader.get_source(TEMPLATES, f"{page}.html")[0]
