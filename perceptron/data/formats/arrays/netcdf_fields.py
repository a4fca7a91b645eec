"""What the attributes and coordinates of a netCDF variable say, by the CF conventions."""

from math import isclose
from typing import Any

import numpy as np

from perceptron.core.errors import UserError, warn
from perceptron.core.records import replace
from perceptron.data.formats.arrays.netcdf_units import in_base_units, plain_units
from perceptron.data.specs import ArraySpec, Axis, is_text

_FULL_CIRCLE = 360
_KEPT_ATTRIBUTES = ("units", "standard_name", "long_name", "axis", "positive", "calendar")
# Coordinates agree if they differ by this share of their size, as they may between single and double precision.
_TOLERANCE = 1e-6
_NAMES_OF_LEVELS = ("level", "lev", "plev", "pressure", "pressure_level", "height", "depth", "altitude", "z")


def _coordinate_variable(variable: Any, place: int) -> Any | None:
    dimension = variable.get_dims()[place]
    found = dimension.group().variables.get(dimension.name)
    return found if found is not None and found.dimensions == (dimension.name,) else None


def axis_of(variable: Any, place: int) -> Axis:
    return _axis(variable.dimensions[place], _coordinate_variable(variable, place))


def _axis(name: str, found: Any | None) -> Axis:
    """`found` is the variable that holds its coordinates."""
    coordinates = None
    if found is not None and isinstance(found.datatype, np.dtype) and found.datatype.kind in "iuf":
        found.set_auto_mask(False)
        values = np.asarray(found[...], float).ravel()
        coordinates = values.tolist() if np.isfinite(values).all() else None
    return Axis(name=name, coordinates=coordinates, attributes=_attributes_of(found) or None)


def axes_of(variable: Any) -> list[Axis]:
    """The axes of the variable's rows."""
    return [axis_of(variable, place) for place in range(1, variable.ndim)]


def _attributes_of(coordinate: Any) -> dict[str, str]:
    found = {name: getattr(coordinate, name, None) for name in _KEPT_ATTRIBUTES}
    return {name: text for name, text in found.items() if isinstance(text, str) and is_text(text)}


def described(spec: ArraySpec, variable: Any) -> ArraySpec:
    """Returns the spec with what is needed to write fields like this one."""
    fills = np.ravel(getattr(variable, "_FillValue", getattr(variable, "missing_value", [])))
    is_usable = variable.dtype.kind == "f" and fills.dtype.kind == "f" and len(fills) and np.isfinite(fills[0])
    units = _attributes_of(variable).get("units")
    fill_value = float(fills[0]) if is_usable else None
    return replace(spec, axes=axes_of(variable), units=units, level=_level_of(variable), fill_value=fill_value)


def _level_of(variable: Any) -> Axis | None:
    """The field's one level: a vertical dimension of length 1, or a scalar that its attribute `coordinates` names."""
    beside = variable.group().variables
    names = [name for name in str(getattr(variable, "coordinates", "")).split() if name in beside]
    return _only_level([*axes_of(variable), *(_axis(name, beside[name]) for name in names if beside[name].size == 1)])


def _only_level(axes: list[Axis]) -> Axis | None:
    return next((axis for axis in axes if len(axis.coordinates or []) == 1 and _is_vertical(axis)), None)


def _units_of(axis: Axis) -> str:
    return (axis.attributes or {}).get("units", "")


def _is_vertical(axis: Axis) -> bool:
    attributes = axis.attributes or {}
    is_marked = "positive" in attributes or attributes.get("axis") == "Z"
    return is_marked or in_base_units(1, _units_of(axis))[1] == "pa" or axis.name.lower() in _NAMES_OF_LEVELS


def check_quantity(spec: ArraySpec, variable: Any, file: str) -> None:
    """Refuses a field in other units than the model's, or at another level. What either leaves unsaid may differ."""
    units = _attributes_of(variable).get("units")
    if units and spec.units and plain_units(units) != plain_units(spec.units):
        raise UserError(
            f"{file}: {variable.name} is in {units}, and the model's in {spec.units}; convert it, or if those are the "
            f"same, set its attribute units to {spec.units}"
        )
    ours, theirs = spec.level or _only_level(spec.axes or []), _level_of(variable)
    if ours and theirs and not _are_one_level(ours, theirs):
        raise UserError(
            f"{file}: {variable.name} is at {_named(theirs)}, and the model's at {_named(ours)}; select that level"
        )


def _are_one_level(*levels: Axis) -> bool:
    have_units = all(map(_units_of, levels))
    (value, units), (other_value, other_units) = (
        in_base_units(_value_of(level), _units_of(level) if have_units else "") for level in levels
    )
    return units == other_units and isclose(value, other_value, rel_tol=_TOLERANCE)


def _value_of(level: Axis) -> float:
    assert level.coordinates
    return level.coordinates[0]


def _named(level: Axis) -> str:
    return f"{level.name} {_value_of(level):g} {_units_of(level)}".rstrip()


def orders_for(spec: ArraySpec, variable: Any, file: str) -> list[list[int] | None]:
    """How to put its cells where the model has them: see `ArrayDialect.orders`. Refuses another grid."""
    theirs = axes_of(variable)
    orders: list[list[int] | None] = [None] * len(theirs)
    places = [place for place, size in enumerate(variable.shape[1:]) if size > 1]
    ours = [axis for axis, size in zip(spec.axes or [], spec.shape, strict=False) if size > 1]
    if len(places) != len(ours):  # one of the two is flat, or the model keeps no axes
        return orders
    names, our_names = [theirs[place].name for place in places], [axis.name for axis in ours]
    if names != our_names and sorted(names) == sorted(our_names):
        raise UserError(f"{file}: its dimensions are {', '.join(names)}, and the model's are {', '.join(our_names)}")
    for place, axis in zip(places, ours, strict=True):
        found = theirs[place].coordinates
        if axis.coordinates is not None and found is not None:
            is_longitude = _is_longitude(theirs[place]) or _is_longitude(axis)
            orders[place] = _order(np.array(axis.coordinates), np.array(found), is_longitude, f"{file}: {axis.name}")
    return orders


def _is_longitude(axis: Axis) -> bool:
    units = _units_of(axis).lower()
    return (units.startswith("degree") and units.endswith(("east", "_e"))) or axis.name.startswith("lon")


def _order(ours: np.ndarray, theirs: np.ndarray, is_longitude: bool, subject: str) -> list[int] | None:
    tolerance = _TOLERANCE * max(np.abs(ours).max(), np.abs(theirs).max())
    if len(ours) == len(theirs):
        if np.allclose(ours, theirs, rtol=0, atol=tolerance):
            return None
        keys = [(values + 2 * tolerance) % _FULL_CIRCLE if is_longitude else values for values in (ours, theirs)]
        order = np.argsort(keys[1], kind="stable")[np.argsort(np.argsort(keys[0], kind="stable"))]
        if np.allclose(keys[0], keys[1][order], rtol=0, atol=tolerance):
            return order.tolist()
    raise UserError(
        f"{subject} has other coordinates ({_span(theirs)}) than the model ({_span(ours)}); put it on the model's grid"
    )


def _span(values: np.ndarray) -> str:
    return f"{values[0]:g}, {values[min(1, len(values) - 1)]:g} ... {values[-1]:g}"


def check_layout(variable: Any, file: str) -> None:
    """Refuses to train on a field whose rows would be slices of the map, and not times."""
    times = [name for place, name in enumerate(variable.dimensions) if _is_time(variable, place)]
    if not times or _is_time(variable, 0):
        return
    first = axis_of(variable, 0)
    message = (
        f"{file}: the rows of {variable.name} are its first dimension, {first.name}, and not "
        f"{times[0]}; to learn from times, put that first, as with ncpdq -a {times[0]},{first.name}"
    )
    if first.is_latitude or _is_longitude(first) or _is_vertical(first):
        raise UserError(message)
    warn(message)  # stations or the members of an ensemble may well be meant


def check_valid_range(variable: Any, file: str) -> None:
    if _range_hides_most(variable):
        raise UserError(
            f"{file}: most cells of {variable.name} are outside its valid range, and would count as missing; "
            "if that range is in unpacked units, store it as floats, and otherwise remove it"
        )


def _is_time(variable: Any, place: int) -> bool:
    found = _coordinate_variable(variable, place)
    is_marked = " since " in str(getattr(found, "units", "")) or str(getattr(found, "axis", "")) == "T"
    return variable.shape[place] > 1 and (is_marked or variable.dimensions[place].lower() in ("time", "t"))


def _valid_range(variable: Any) -> list[Any]:
    """The least and the most valid value, each None if there is none."""
    both = np.ravel(getattr(variable, "valid_range", []))
    ends = list(both) if len(both) == 2 else [getattr(variable, name, None) for name in ("valid_min", "valid_max")]
    return [end if isinstance(end, np.number) else None for end in ends]


def _is_packed(variable: Any) -> bool:
    return variable.dtype.kind in "iu" and (hasattr(variable, "scale_factor") or hasattr(variable, "add_offset"))


def _is_outside(values: np.ndarray, least: Any, most: Any, slack: float = 0) -> np.ndarray:
    return (values < (-np.inf if least is None else least - slack)) | (
        values > (np.inf if most is None else most + slack)
    )


def _packed_values(variable: Any, rows: slice) -> np.ma.MaskedArray:
    """Masked only where they are a fill value."""
    from netCDF4 import default_fillvals

    variable.set_auto_maskandscale(False)
    packed = variable[rows]
    variable.set_auto_maskandscale(True)
    usual_fill: Any = default_fillvals[variable.dtype.str[1:]] if variable.dtype.itemsize > 1 else []
    fills = [*np.ravel(getattr(variable, "_FillValue", usual_fill)), *np.ravel(getattr(variable, "missing_value", []))]
    return np.ma.masked_array(packed, np.isin(packed, fills))


def _has_unpacked_range(variable: Any) -> bool:
    """A range is in the units of the type that it is stored in."""
    return _is_packed(variable) and any(isinstance(end, np.floating) for end in _valid_range(variable))


def _range_hides_most(variable: Any) -> bool:
    if not _is_packed(variable) or _has_unpacked_range(variable) or hasattr(variable, "_Unsigned"):
        return False
    filled = _packed_values(variable, slice(0, 1)).compressed()
    return bool(2 * _is_outside(filled, *_valid_range(variable)).sum() > len(filled))


def read_rows(variable: Any, rows: slice) -> np.ndarray:
    """Unpacked, and masked where they are missing."""
    if not _has_unpacked_range(variable):
        return variable[rows]
    is_fill = np.ma.getmaskarray(_packed_values(variable, rows))
    variable.set_auto_mask(False)
    values = variable[rows]
    # Packing has rounded each value, by up to half a step.
    slack = abs(float(getattr(variable, "scale_factor", 1))) / 2
    least, most = _valid_range(variable)
    return np.ma.masked_array(values, is_fill | _is_outside(values, least, most, slack))
