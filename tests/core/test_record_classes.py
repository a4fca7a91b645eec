"""Records in memory."""

import pickle

import pytest

from perceptron.core.kernels.buffers import array_of
from perceptron.core.records import F32, Record, replace


class Point(Record):
    x: int
    y: int = 0


class WeightedPoint(Point):
    weights: F32


def test_a_subclass_inherits_fields_and_defaults():
    weights = array_of("f", [0.5])
    assert WeightedPoint(x=1, weights=weights).field_values() == {"x": 1, "y": 0, "weights": weights}


def test_a_missing_field_is_refused():
    with pytest.raises(TypeError, match=r"needs the fields \['x'\]"):
        Point(y=1)


def test_a_misspelt_field_is_refused():
    with pytest.raises(TypeError, match=r"has no fields \['z'\]"):
        Point(x=1, z=2)
    with pytest.raises(TypeError, match=r"has no fields \['z'\]"):
        replace(Point(x=1), z=2)
    with pytest.raises(AttributeError, match="has no field z"):
        _ = Point(x=1).z


def test_a_record_cannot_be_changed():
    with pytest.raises(AttributeError, match="use replace"):
        Point(x=1).x = 2


def test_replace_changes_only_the_copy():
    point = Point(x=1, y=2)
    assert replace(point, y=3) == Point(x=1, y=3)
    assert point == Point(x=1, y=2)


def test_equal_records_have_the_same_class_and_values():
    class OtherPoint(Point):
        pass

    assert Point(x=1) == Point(x=1, y=0)
    assert Point(x=1) != Point(x=2)
    assert Point(x=1) != OtherPoint(x=1)


def test_a_record_is_shown_as_it_is_written():
    assert repr(Point(x=1)) == "Point(x=1, y=0)"


def test_a_record_with_arrays_can_be_pickled_again_and_again():
    point = WeightedPoint(x=1, weights=array_of("f", [0.5, 2]))
    copy = pickle.loads(pickle.dumps(point))
    copy_of_copy = pickle.loads(pickle.dumps(copy))
    assert copy == copy_of_copy == point
