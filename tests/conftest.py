import gc

import pytest

from tests.support import CORPORA


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "corpus" in item.fixturenames:
            item.add_marker("long")


def pytest_collection_finish():
    gc.freeze()  # or else every full collection would walk through all the libraries


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def corpus():
    """Finds a file of public data, or skips the test."""

    def find(name):
        if not (CORPORA / name).exists():
            pytest.skip(f"{name} is not in CORPORA ({CORPORA})")
        return str(CORPORA / name)

    return find
