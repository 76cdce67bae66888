import pytest
from playwright.sync_api import expect

from tests.page.browsing import chromium, new_page, tiles, visit


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    with new_page(browser) as opened:
        yield opened


@pytest.fixture
def home(page, service):
    """The search screen, on the 40 blobs."""
    visit(page, service)
    expect(tiles(page).first).to_be_visible()
    return page


@pytest.fixture
def show(page, service, client):
    """Opens a screen of the test's own collection."""

    def open_screen(screen, **state):
        client.create_collection()
        visit(page, service, screen, collection=client.collection, **state)

    return open_screen
