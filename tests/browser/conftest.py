from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser.lab import chromium, jupyterlab

expect.set_options(timeout=30_000)


def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.browser)


# Playwright keeps an event loop running, which other libraries' tests must not meet.
@pytest.fixture(scope="package")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="package")
def lab_server(browser, tmp_path_factory):
    with jupyterlab(browser, tmp_path_factory.mktemp("lab")) as running:
        yield running


@pytest.fixture
def lab(lab_server):
    """Real JupyterLab. `lab.run("code", ...)` gives a notebook that has run."""
    yield lab_server
    lab_server.close_notebooks()


@pytest.fixture
def offline_page(browser):
    """A page with the network off, for saved files. A script error fails the test."""
    context = browser.new_context(offline=True)
    page, errors = context.new_page(), []
    page.on("pageerror", lambda error: errors.append(str(error)))
    yield page
    context.close()
    assert not errors
