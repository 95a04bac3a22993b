import io

import pytest

from tests.support.talk import assistant, user


@pytest.fixture
def engine(tmp_path, models):
    from memcroft.engine.dispatch import Engine
    from memcroft.table.sqlite.driver import SqliteTable

    table = SqliteTable(tmp_path / "memory.db")
    yield Engine(table, "bedrock@256")
    table.close()


@pytest.fixture
def log():
    from memcroft_lambdas.telemetry import logger

    written = io.StringIO()
    before = logger.registered_handler.setStream(written)
    yield written
    logger.registered_handler.stream = before


@pytest.fixture(scope="module")
def browser():
    from tests.support.browser import chromium

    with chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    from tests.support.browser import watched_page

    with watched_page(browser) as watched:
        yield watched


@pytest.fixture
def served(open_store):
    """A store for the console to show."""
    store = open_store("http")
    ann = store.client.space("ann")
    said = [user("I work at Acme", at="2023-01-01T00:00Z"), assistant("Noted"), user("I now work at Birch")]
    acme, _, birch = (receipt.turn for receipt in ann.persist(said, "job talk").receipts)
    ann.remember("Works at Acme", id="acme", sources=[acme])
    ann.remember("Works at Birch", id="birch", sources=[birch], supersedes="acme")
    ann.remember("Prefers email", id="contact", scope="/customers/acme")
    return store


@pytest.fixture
def ann(served):
    return served.client.space("ann")


@pytest.fixture
def visit(page, served):
    """Signs in to the console at a place."""
    from tests.support.browser import sign_in

    return lambda key=None, **place: sign_in(page, served.url, key or served.api_key, **place)
