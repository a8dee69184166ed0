import pytest
from playwright.sync_api import expect, sync_playwright

from tests.node.web.people import Tab
from tests.servers import program

# The browser can find no name but loopback's, whatever a page or the browser itself asks for.
_ALONE = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost", "--no-proxy-server"]


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=_ALONE) as browser:
        yield browser


@pytest.fixture
def sign_in(browser):
    """A new browser for a person whose node listens. No page may ask another host, or be stopped by its policy."""
    tabs = []

    def sign_in(person, **how):
        tabs.append(tab := Tab(browser.new_context(**how).new_page(), person.call("web")["url"]))
        return tab

    yield sign_in
    for tab in tabs:
        tab.page.context.close()
        assert [url for url in tab.requests if not url.startswith(f"{tab.url}/")] == []
        assert tab.faults == []
