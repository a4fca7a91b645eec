import pytest

from tests.support import tagged_text, write


@pytest.fixture(autouse=True)
def tiny_corpus(in_own_folder):
    for name, sentences, seed in ("train.txt", 40, 0), ("dev.txt", 12, 1), ("test.txt", 12, 2):
        write(name, tagged_text(sentences, seed))
