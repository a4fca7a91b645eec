import pytest

from perceptron.workspace import visibility
from tests.support import tagged_text, write


@pytest.fixture(autouse=True)
def tiny_corpus(in_own_folder):
    for name, sentences, seed in ("train.txt", 40, 0), ("dev.txt", 12, 1), ("test.txt", 12, 2):
        write(name, tagged_text(sentences, seed))


@pytest.fixture(autouse=True)
def short_wait_for_files(monkeypatch):
    """For a driver in this process or a fork of it, which would wait three seconds for a file that never comes."""
    monkeypatch.setattr(visibility, "_LOCAL_SECONDS", 1)
