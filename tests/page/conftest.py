import pytest

from tests.page.browsing import PATIENCE_MILLISECONDS, chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    """The test fails if a script does, opens a dialog that it did not ask for, or loads from elsewhere."""
    with browser.new_context(viewport={"width": 1280, "height": 900}, has_touch=True) as context:
        context.set_default_timeout(PATIENCE_MILLISECONDS)
        opened, faults = context.new_page(), []
        opened.on("pageerror", faults.append)
        opened.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        opened.on(
            "request",
            lambda one: one.url.startswith(("http://127.0.0.1:", "data:", "file:")) or faults.append(one),
        )
        yield opened
        assert (faults, opened.evaluate("window.ran")) == ([], None)
