import io

import pytest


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
