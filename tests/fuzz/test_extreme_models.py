"""Models that are well formed, but whose numbers are larger than a kernel can work with."""

from tests.fuzz.contract import merge, put, run
from tests.fuzz.model_file import header_and_data, header_text, sealed, take_apart
from tests.fuzz.samples import released_input, released_model


def saved(name, parts):
    header, data = header_and_data(parts)
    return put(name, sealed(header_text(header), data))


def with_labels(name, numbers):
    parts = take_apart(released_model("mp.libsvm").read_bytes())
    parts.meta["labels"] = list(map(str, numbers))
    return saved(name, parts)


def test_labels_that_no_cell_can_hold_are_refused():
    assert run("dump-mp", "--model", with_labels("most", range(65_535)))
    assert not run("dump-mp", "--model", with_labels("too-many", range(65_536)))
    assert not merge("most", with_labels("others", range(-5, 0)))


def test_only_scores_that_overflow_bring_a_warning():
    parts = take_apart(released_model("logistic.libsvm").read_bytes())
    for weight, overflows in (1e30, False), (3e38, True):
        parts.arrays["weight"].fill(weight)
        output = run("predict-mp", "--model", saved("model", parts), "--input", released_input("libsvm"))
        assert output.warned_of_overflow == overflows
