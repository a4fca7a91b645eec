import numpy as np
import pytest

from perceptron.core.kernels.sorted_keys import MISSING
from perceptron.linear.kernels.addresses import (
    check_cells,
    dense_column,
    drop_unused_rows,
    pack_cells,
    sparse_columns,
    unpack_cells,
    width_for,
)


def cells_of(*parts):
    """From (row, previous label, label) triples."""
    return pack_cells(*np.array(parts, "I").reshape(-1, 3).T.copy())


def test_cells_are_packed_as_model_files_have_them():
    assert list(cells_of((3, MISSING, 5), (2**32 - 1, 0, 7))) == [3 << 32 | 5, (2**32 - 1) << 32 | 1 << 16 | 7]


@pytest.mark.parametrize("count", [0, 200])
def test_unpacking_undoes_packing(count):
    rng = np.random.default_rng(0)
    rows = rng.integers(2**32, size=count).astype("I")
    previous_labels = rng.choice([MISSING, 0, 1, 2**16 - 2], count).astype("I")
    labels = rng.choice([0, 1, 2**16 - 1], count).astype("I")
    parts = unpack_cells(pack_cells(rows, previous_labels, labels))
    assert [part.format for part in parts] == ["I"] * 3
    assert np.array_equal(parts, [rows, previous_labels, labels])


@pytest.mark.parametrize("part", [(0, MISSING, 2**16), (0, MISSING, MISSING), (0, 2**16 - 1, 0)])
def test_a_label_that_does_not_fit_is_not_packed(part):
    with pytest.raises(ValueError, match="too large"):
        cells_of(part)


def test_cells_in_order_and_in_range_pass_the_check():
    check_cells(cells_of(), 0, 0, False)
    check_cells(cells_of((0, MISSING, 0), (3, MISSING, 2)), 4, 3, False)
    check_cells(cells_of((3, MISSING, 2), (3, 0, 0), (3, 2, 2)), 4, 3, True)


@pytest.mark.parametrize(
    ("parts", "allow_pairs", "cause"),
    [
        ([(1, MISSING, 0), (0, MISSING, 0)], True, "out of order"),
        ([(1, MISSING, 0), (1, MISSING, 0)], True, "out of order"),
        ([(4, MISSING, 0)], True, "a feature that the model lacks"),
        ([(0, MISSING, 3)], True, "a label that the model lacks"),
        ([(0, 3, 0)], True, "a label that the model lacks"),
        ([(0, 0, 3)], True, "a label that the model lacks"),
        ([(0, 0, 0)], False, "a pair of labels"),
    ],
)
def test_the_check_names_what_is_wrong(parts, allow_pairs, cause):
    with pytest.raises(ValueError, match=cause):
        check_cells(cells_of(*parts), 4, 3, allow_pairs)


def test_dropping_unused_rows_renumbers_the_cells():
    keys = np.array([10, 20, 30, 40], "Q")
    kept, cells = drop_unused_rows(keys, cells_of((1, MISSING, 0), (1, MISSING, 5), (3, 0, 0)))
    assert list(kept) == [20, 40]
    assert cells == cells_of((0, MISSING, 0), (0, MISSING, 5), (1, 0, 0))
    assert [len(array) for array in drop_unused_rows(keys[:0], cells_of())] == [0, 0]


@pytest.mark.parametrize("labels", [0, 1, 2, 3])
def test_columns_survive_being_made_sparse(labels):
    rng = np.random.default_rng(0)
    columns = [rng.choice([0, 0, 0, 1.5, -2], 50 * width_for(labels)).astype("f") for _ in range(3)]
    cells, sparse = sparse_columns(columns, labels)
    check_cells(cells, 50, labels, False)
    assert len(cells) == np.any(columns, axis=0).sum()
    assert set(unpack_cells(cells)[2]) == ({1} if labels == 2 else set(range(labels)))
    for column, values in zip(columns, sparse, strict=True):
        assert list(dense_column(cells, values, 50, labels)) == list(column)


def test_of_two_labels_a_weight_for_the_first_counts_against_the_second():
    cells = cells_of((0, MISSING, 0), (0, MISSING, 1), (1, MISSING, 0))
    assert list(dense_column(cells, np.array([1, 4, 2], "f"), 2, 2)) == [3, -2]


@pytest.mark.parametrize("part", [(2, MISSING, 0), (0, MISSING, 3), (0, 0, 0)])
def test_a_cell_outside_the_dense_layout_is_refused(part):
    with pytest.raises(ValueError, match="that the model lacks"):
        dense_column(cells_of(part), np.ones(1, "f"), 2, 3)
