import os
import random

import pytest

from perceptron.core import messages as messages
from perceptron.core.errors import DamagedFile
from perceptron.core.kernels.buffers import array_of
from perceptron.core.records import U64, Record


class Numbers(Record):
    values: U64


def read(path, address):
    with open(path, "rb") as file:
        return [list(record.values) for record in messages.MessageFile(file, str(path)).all_for(address, Numbers)]


@pytest.mark.parametrize("seed", range(3))
def test_each_address_gets_its_own_records_in_order(tmp_path, seed):
    rng = random.Random(seed)
    # The long ones are mapped, and the short ones read.
    sent = [(rng.randrange(5), [rng.getrandbits(64)] * rng.choice([0, 3, 10_000])) for _ in range(20)]
    messages.save(
        str(tmp_path / "file"), ((address, Numbers(values=array_of("Q", values))) for address, values in sent)
    )
    for wanted in range(6):
        assert read(tmp_path / "file", wanted) == [values for address, values in sent if address == wanted]


def test_a_file_that_is_cut_anywhere_is_damaged(tmp_path):
    path = tmp_path / "file"
    messages.save(str(path), [(1, Numbers(values=array_of("Q", [0, 0, 0])))])
    for size in reversed(range(path.stat().st_size)):
        os.truncate(path, size)
        with pytest.raises(DamagedFile):
            read(path, 1)
