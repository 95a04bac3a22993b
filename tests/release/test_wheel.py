"""The wheel, installed outside the checkout. `make test-installs` tries every extra and Python version."""

import zipfile

import pytest

from tests.support import installs


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return installs.build_wheel(tmp_path_factory.mktemp("wheel"))


def test_it_holds_only_the_python_packages(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    assert [name for name in names if not name.startswith("memcroft") or "node_modules" in name] == []


def test_with_no_extra_each_missing_one_is_named(wheel, tmp_path):
    installs.check_bare(installs.Environment(tmp_path, str(wheel)))


def test_with_its_extras_the_demo_runs_and_the_construct_synthesises(wheel, tmp_path):
    environment = installs.Environment(tmp_path, f"{wheel}[local,cdk]")
    installs.check_demo(environment)
    installs.check_synthesis(environment)
