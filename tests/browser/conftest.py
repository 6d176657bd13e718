import pytest

from tests.support.browser import Visitors, chromium


@pytest.fixture(scope="package")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def visit(browser):
    """Opens a page as a user. Any script error, or anything that the Content-Security-Policy blocks, fails the test."""
    visitors = Visitors(browser)
    yield visitors.open
    visitors.close()
    assert visitors.errors == []
