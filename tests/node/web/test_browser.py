"""What only a real browser can show."""

import base64
import re
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from playwright.sync_api import expect

from federation import TidingsError
from tests.kit import refused
from tests.node.api.clients import listen
from tests.world import exchange, free_port, until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def ann(domains):
    ann = domains[0].person("ann")
    listen(ann.world, ann.home)
    return ann


@pytest.fixture
def other_site(tmp_path):
    """It serves the test's folder, and notes each path that it is asked for."""

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            server.asked.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", free_port()), partial(Handler, directory=tmp_path)) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.shutdown()


def test_what_others_write_stays_inert_on_every_page(ann, domains, sign_in, other_site):
    eve, url = domains[1].person(), other_site.url
    markup = f"\"'></textarea></title><img src={url}/a onerror=alert(1) class=xq><script>alert(1)</script>"
    body = "\n\n".join(
        [
            markup,
            "[a](javascript:alert(1)) <javascript:alert(1)> [b](JaVa&#115;cript:x) [c](data:text/html,x)",
            f"![d]({url}/d) [e](//localhost/e) [f](/sign-out) [bank]({url}/g)",
            f"```{markup}\n```",
            "ab\u202ecd",
        ]
    )
    shared = eve.new("note", markup, body=body, facets={"tag": markup})
    upload = eve.call("upload", data=base64.b64encode(markup.encode()).decode())["upload"]
    attach = [{"upload": upload, "name": '<img src=x class=xq>".html'}]
    id_ = eve.send(ann, markup, body=body, share=[shared], attach=attach, expect="decision")
    exchange(eve)
    until(lambda: ann.call("held_list")["items"])
    tab = sign_in(ann)

    def look(*paths):
        for path in paths:
            tab.go(path).shows("class=xq>")
            assert tab.page.locator(".xq, body script, main img, [onerror]").count() == 0
            leads = tab.main.locator("a").evaluate_all("all => all.map(each => each.href)")
            assert {each for each in leads if not each.startswith(tab.url)} <= {f"{url}/d", f"{url}/g"}
            assert "\u202e" not in tab.main.inner_text()

    look("/held", f"/held/{id_}")
    tab.press("Accept this one").shows("It is in your inbox")
    until(lambda: exchange(eve) or ann.show(id_)["attachments"][0]["complete"])
    own = ann.new("task", markup, body=body.replace("\u202e", ""), relies_on=[shared], reason=markup)
    ann.call("suggest", id=own, body=markup, reason=markup)
    with refused("approval_required"):
        ann.agent("writer").call("send", to="new@b.test", subject=markup, body=body)
    views = [
        ann.call("view_new", title=markup, layout=layout, columns=["tag"], group_by="tag", query=[{"name": markup}])
        for layout in ("table", "board")
    ]
    look(
        "/",
        "/records",
        "/records?q=xq",
        "/requests/owed",
        f"/compose?reply_to={id_}",
        "/approvals",
        "/views",
        "/window",
    )
    look(*(f"/r/{each}" for each in (shared, own, f"{own}/edit", f"{own}/history", f"{own}/chain")))
    look(*(f"/r/{each['id']}" for each in views), f"/approvals/{ann.call('approvals_list')['items'][0]['id']}")
    look(f"/r/{id_}")
    expect(tab.main.get_by_role("link", name="bank")).to_have_attribute("data-host", "127.0.0.1")
    with tab.page.expect_download() as download:
        tab.follow(".html")
    assert download.value.path().read_text() == markup
    assert other_site.asked == []


def test_the_policy_stops_a_script_and_an_image_that_did_get_in(ann, sign_in, other_site):
    tab = sign_in(ann)
    tab.main.evaluate("(main, url) => main.innerHTML = `<img src=${url}/a onerror=alert(1)>`", other_site.url)
    until(lambda: tab.page.wait_for_timeout(50) or len(tab.faults) == 2)
    assert all("Content Security Policy" in each for each in tab.faults)
    assert other_site.asked == []
    tab.faults.clear()
    tab.requests.clear()


def test_a_form_on_another_port_is_refused_although_it_gets_the_cookie(ann, sign_in, other_site, tmp_path):
    tab = sign_in(ann)
    csrf = tab.go("/compose").page.locator("[name=csrf]").input_value()
    fields = "".join(f"<input name={k} value={v}>" for k, v in {"csrf": csrf, "do": "allow", "who": "e.test"}.items())
    (tmp_path / "index.html").write_text(f"<form method=post action={tab.url}/contacts>{fields}<button>Go</button>")
    tab.page.goto(other_site.url)
    tab.page.get_by_role("button").click()
    expect(tab.page.locator("body")).to_contain_text("another site cannot post")
    assert "e.test" not in [each["who"] for each in ann.call("rules_list")["items"]]
    tab.requests.clear()


def test_a_conflict_shows_what_changed_and_keeps_the_text(ann, sign_in):
    id_ = ann.new("note", "Terms", body="Net 30.\nFree freight.\n", facets={"due": "March"})
    tab = sign_in(ann).go(f"/r/{id_}/edit").fill(body="Net 60.\nFree freight.\n")
    ann.call("edit", id=id_, title="Final terms", body="Net 30.\nPaid freight.\n", facets={"due": "May"})
    tab.press("Save").shows("changed this while you were editing")
    expect(tab.main.locator(".diff ins")).to_have_text("+Paid freight.")
    expect(tab.field("Text")).to_have_value("Net 60.\nFree freight.\n")
    assert ann.show(id_)["body"] == "Net 30.\nPaid freight.\n"
    tab.fill(body="Net 60.\nPaid freight.\n").press("Save").shows("It is saved").follow("History")
    expect(tab.main.locator(".diff ins")).to_contain_text(["+Net 60.", "+Paid freight."])
    shown = ann.show(id_)
    assert (shown["title"], shown["body"], shown["facets"]) == (
        "Final terms",
        "Net 60.\nPaid freight.\n",
        {"due": "May"},
    )


def test_a_person_admits_replies_and_approves_by_keyboard_with_no_script(ann, domains, sign_in):
    bob = domains[1].person()
    bob.send(ann, "By keyboard", expect="reply")
    exchange(bob)
    until(lambda: "By keyboard" in ann.subjects("held_list"))
    with pytest.raises(TidingsError, match="approv"):
        ann.agent("scout").call("send", to=bob.address, subject="From the scout")
    tab = sign_in(ann, java_script_enabled=False)

    def enter(*texts):
        for text in texts:
            keyboard = tab.tab_to(text)
            with tab.page.expect_navigation():
                keyboard.press("Enter")

    enter("Held", "By keyboard", "Accept this one", "Write the reply")
    tab.tab_to("Message").type("Typed.")
    enter("Send", "Approvals", "From the scout", "Approve and send")
    until(lambda: exchange(bob) or len(bob.subjects()) == 2)
    assert {bob.show(each["id"])["body"] for each in bob.call("inbox")["items"]} == {"Typed.", ""}


@pytest.mark.parametrize(
    ("button", "admission"), [("Always accept this sender", "ingested"), ("Block this sender", "refused")]
)
def test_the_hold_says_what_a_rule_would_do_and_does_that(ann, domains, sign_in, button, admission):
    bob = domains[1].person()
    ids = [bob.send(ann, button) for _ in range(2)]
    until(lambda: exchange(bob) or [bob.status(each)["admission"] for each in ids] == ["held"] * 2)
    sign_in(ann).go(f"/held/{ids[0]}").shows("This and 1 more of theirs").press(button).shows("from the hold: 2")
    until(lambda: exchange(bob) or [bob.status(each)["admission"] for each in ids] == [admission] * 2)


def test_a_correction_keeps_what_the_message_had_and_a_failure_shows_in_the_inbox(ann, sign_in, tmp_path):
    (file := tmp_path / 'a "b".bin').write_bytes(data := bytes(range(256)) * 2000)
    enclosed, relied = ann.new(title="Enclosed"), ann.new(title="Relied on")
    tab = sign_in(ann).go(f"/compose?share={enclosed}&relies_on={relied}").fill(to="nobody@b.test", subject="Astray")
    tab.field("Attachments").set_input_files(file)
    tab.press("Send").follow("Send a correction").fill(body="Again").press("Send").shows("Superseded")
    shown = ann.show(tab.page.url.rpartition("/")[2])
    assert {("encloses", enclosed), ("relies_on", relied)} <= {
        (each["relation"], each["id"]) for each in shown["links"]
    }
    assert [(each["name"], each["size"]) for each in shown["attachments"]] == [(file.name, len(data))]
    assert tab.page.request.get(f"{tab.url}/files/{shown['attachments'][0]['id']}").body() == data
    tab.section("Inbox").shows("Astray has not reached nobody@b.test")


def test_new_mail_appears_with_no_reload_and_disturbs_nothing(ann, domains, sign_in):
    bob = domains[1].person()
    ann.call("allow", who=bob.address)
    first = bob.send(ann, "The first", expect="decision")
    tab = sign_in(ann)
    tab.page.evaluate("window.isSame = true")
    tab.tab_to("Sent")
    exchange(bob)
    tab.shows("The first")
    assert tab.page.evaluate("[window.isSame, document.activeElement.pathname]") == [True, "/sent"]

    tab.go(f"/r/{first}").unfold("Answer…").fill(title="Half a th")
    owed = ann.call("inbox")["owed"]
    bob.call("send", to=ann.address, reply_to=first, expect="ack")
    exchange(bob)
    expect(tab.page.locator("#nav a").first).to_have_text(re.compile(rf"Inbox\s*{owed + 1}"))
    expect(tab.field("Your decision")).to_have_value("Half a th")


def test_every_page_fits_a_phone_and_names_its_controls(ann, sign_in):
    id_ = ann.new("task", "W" * 300, body=f"{'W' * 300}\n\n    {'W' * 300}", facets={"w" * 60: "W" * 300})
    sent = ann.send("ann", "W" * 300, share=[id_], expect="ack")
    tab = sign_in(ann, viewport={"width": 360, "height": 700})
    paths = tab.page.locator(".side a").evaluate_all("all => all.map(each => each.pathname)")
    paths += ["/new", "/views/new", f"/r/{sent}", *(f"/r/{id_}{each}" for each in ("", "/edit", "/history", "/chain"))]
    unnamed = "all => all.filter(each => !(each.labels?.length || each.ariaLabel || each.textContent.trim())).length"
    for path in paths:
        assert tab.go(path).page.evaluate("document.documentElement.scrollWidth") <= 360, path
        assert tab.page.locator(":is(a, button, input, select, textarea):visible").evaluate_all(unnamed) == 0, path
