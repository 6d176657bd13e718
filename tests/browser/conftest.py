import os

import pytest

from tests.support.browser import Visitors, browsers


@pytest.fixture(scope="package")
def launch():
    with browsers() as launching:
        yield launching


@pytest.fixture
def browser_name():
    return os.environ.get("TEST_BROWSER", "chromium")


@pytest.fixture
def visit(launch, browser_name):
    """Opens a page as a user. Any script error, or anything that the Content-Security-Policy blocks, fails the test."""
    visitors = Visitors(launch(browser_name))
    yield visitors.open
    visitors.close()
    assert visitors.errors == []
