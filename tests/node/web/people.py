"""Two ways to use the pages: a real browser, and bare HTTP."""

import html
import re

import httpx2
from playwright.sync_api import expect


class Tab:
    def __init__(self, page, link):
        self.page, self.url, self.requests, self.faults = page, link.partition("/sign-in")[0], [], []
        self.main = page.get_by_role("main")
        page.context.on("request", lambda request: self.requests.append(request.url))
        page.on("pageerror", self.faults.append)
        page.on("dialog", self.faults.append)
        page.on("console", lambda said: "Content Security Policy" in said.text and self.faults.append(said.text))
        page.goto(link)

    def go(self, path):
        assert self.page.goto(self.url + path).status == 200
        return self

    def section(self, name):
        self.page.locator("#nav").get_by_role("link", name=name).click()
        return self

    def follow(self, name):
        self.main.get_by_role("link", name=name).first.click()
        return self

    def unfold(self, label):
        self.main.locator("summary", has_text=label).first.click()
        return self

    def press(self, name):
        self.main.get_by_role("button", name=name, exact=True).first.click()
        return self

    def field(self, label):
        return self.main.get_by_label(re.compile(rf"^\s*{label}")).locator("visible=true").first

    def fill(self, **values):
        for name, value in values.items():
            self.main.locator(f"[name={name}]:visible").fill(value)
        return self

    def shows(self, *texts):
        for text in texts:
            expect(self.main).to_contain_text(text)
        return self

    def tab_to(self, text):
        """By the Tab key alone. What has the focus must show it."""
        named = "e => [(e.labels?.[0] ?? e).textContent.trim(), getComputedStyle(e.closest('.what') ?? e).outlineStyle]"
        for _ in range(80):
            self.page.keyboard.press("Tab")
            name, outline = self.page.evaluate(f"({named})(document.activeElement)")
            if name.startswith(text):
                assert outline != "none"
                return self.page.keyboard
        raise AssertionError(f"the Tab key does not reach {text}")


class Visitor:
    def __init__(self, node, token=None):
        self.http = httpx2.Client(base_url=node.url, trust_env=False, follow_redirects=True, timeout=60)
        self.http.headers["Accept"] = "text/html"
        self.entry = token and self.http.post("/sign-in", data={"token": token})

    def get(self, path, status=200, **how):
        answer = self.http.get(path, **how)
        assert answer.status_code == status, answer.text
        return answer.text

    def post(self, path, do, *, status=200, headers=None, files=None, **fields):
        fields = fields | {"csrf": fields.get("csrf") or hidden(self.get("/compose"), "csrf"), "do": do}
        answer = self.http.post(path, data=fields, headers=headers, files=files)
        assert answer.status_code == status, answer.text
        return answer.text

    def is_signed_in(self):
        return self.http.get("/").url.path == "/"


def hidden(page, name):
    return html.unescape(re.search(rf'name="{name}" value="([^"]*)"', page)[1])
