"""Every page and every form's action, given strange text in each field that the pages read."""

import re
from pathlib import Path

import pytest

import node.web
from node.web.site import pages
from node.web.visit import ACTIONS
from tests.node.api.clients import listen
from tests.node.operations.odd import TEXTS
from tests.node.web.people import Visitor, hidden

SOURCE = "".join(
    path.read_text() for path in Path(node.web.__file__).parent.rglob("*.*") if path.suffix in (".py", ".html")
)
ASKED = sorted(set(re.findall(r'asked\(["\'](\w+)["\']\)', SOURCE)))
FIELDS = sorted(set(re.findall(r'name="(\w+)"|(?:typed|text|ticked)\("(\w+)"\)', SOURCE)))
STRANGE = [TEXTS[name] for name in ("NUL", "other digits", "digits", "last day", "syntax", "URL")] + ["9" * 5000]


@pytest.mark.slow
def test_no_page_and_no_action_fails(world, team, ann):
    served, id_ = listen(world, team.home), ann.new()
    visitor = Visitor(served)
    visitor.http.get(ann.call("web")["url"])
    csrf, failed = hidden(visitor.get("/compose"), "csrf"), []
    paths = [re.sub(r"\{\w+:number\}", "1", path).replace("{id}", id_).replace("{side}", "sent") for path in pages()]
    for text in STRANGE:
        for path in paths:
            for names in (ASKED[:1], ASKED[1:7], ASKED[7:13], ASKED[13:]):
                if visitor.http.get(path, params=dict.fromkeys(names, text)).status_code >= 500:
                    failed.append((path, names, text[:30]))
        for path in {re.sub(r"\{.*?\}", "9" * 5000, path) for path in pages() if "{" in path}:
            if visitor.http.get(path).status_code >= 500:
                failed.append(path[:40])
        for action in ACTIONS:
            for about in (id_, text):
                form = {"".join(name): text for name in FIELDS} | {"do": action, "csrf": csrf, "id": about}
                if visitor.http.post(f"/r/{id_}", data=form).status_code >= 500:
                    failed.append((action, text[:30]))
    assert visitor.is_signed_in()
    assert (failed, re.findall(r"(?m)^\w+Error.*", served.log.read_text())) == ([], [])
