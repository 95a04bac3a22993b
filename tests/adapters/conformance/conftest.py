import pytest

from tests.support.agents import ann, api
from tests.support.drivers import DRIVERS, PATIENT

__all__ = ["ann", "api"]


@pytest.fixture(params=DRIVERS, ids=lambda driver: driver.__name__)
def driver(request):
    return request.param


@pytest.fixture
def start(driver, api):
    """Starts the application on a connection of its own, as a new process would."""
    return lambda **options: driver(client=api.options()["client"], **PATIENT, **options)


@pytest.fixture
def start_local(driver, local_store):
    """The same on a file, for a test that needs no relay."""
    return lambda **options: driver(client=local_store.client.with_options(), **PATIENT, **options)
