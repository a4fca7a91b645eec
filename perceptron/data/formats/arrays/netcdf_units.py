"""Whether two netCDF files spell the same units, as `K` and `kelvin` do, or `m/s` and `m s**-1`."""

import re

# Each spelling is in lower case, without `degrees` or the plural's s.
_SYNONYMS = {
    "kelvin": "k",
    "celsiu": "c",
    "fahrenheit": "f",
    "meter": "m",
    "metre": "m",
    "second": "s",
    "sec": "s",
    "day": "d",
    "percent": "%",
    "pascal": "pa",
    "hectopascal": "hpa",
    "millibar": "hpa",
    "mbar": "hpa",
    "mb": "hpa",
}
_DEGREES = re.compile(r"(°|\bdeg(ree)?s?)[ _]*(?=[kcf])")
_FACTOR = re.compile(r"(?P<divides>/)?\s*(?P<name>[^\W\d]+|%|\d+(\.\d+)?(e[-+]?\d+)?)(\*\*|\^)?(?P<power>-?\d+)?")
# For the units that levels come in: the base unit, and how many of it each is.
_MULTIPLES = {"hpa": ("pa", 100), "kpa": ("pa", 1000), "km": ("m", 1000), "cm": ("m", 0.01)}


def plain_units(units: str) -> str:
    """One spelling for the usual ways of writing these units."""
    factors = []
    for factor in _FACTOR.finditer(_DEGREES.sub("", units.lower())):
        name = _SYNONYMS.get(factor["name"].removesuffix("s"), factor["name"])
        power = int(factor["power"] or 1) * (-1 if factor["divides"] else 1)
        factors.append(name if power == 1 else f"{name}{power}")
    return " ".join(sorted(factors))


def in_base_units(value: float, units: str) -> tuple[float, str]:
    """A level in pascals or metres, if its units are a multiple of one of those."""
    base, multiple = _MULTIPLES.get(plain := plain_units(units), (plain, 1))
    return value * multiple, base
