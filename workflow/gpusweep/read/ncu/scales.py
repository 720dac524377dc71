"""ncu's scaled units, such as `Mbyte` and `usecond`, as base units."""

import re
from functools import cache

_PREFIX = {"": 1.0, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15}  # Never powers of two.
_NANOSECONDS = {"n": 1.0, "u": 1e3, "µ": 1e3, "μ": 1e3, "m": 1e6, "": 1e9}
_TIME = re.compile(r"([nuµμm]?)s(?:econds?)?")
_SCALED = re.compile(r"([KMGTP]?)(byte|hz|cycle)s?", re.IGNORECASE)
_RENAMED = {"cycle/s": "hz", "sectors": "sector"}  # Older releases write `cycle/second`.


def _part(unit: str) -> tuple[float, str]:
    if time := _TIME.fullmatch(unit):
        return _NANOSECONDS[time[1]], "ns"
    if scaled := _SCALED.fullmatch(unit):
        return _PREFIX[scaled[1].upper()], scaled[2].lower()
    return 1.0, unit


@cache
def base_unit(unit: str) -> tuple[float, str]:
    """What to multiply by, and the unit that results."""
    above, _, below = unit.partition("/")
    factor, name = _part(above)
    if below:
        scale, per = _part(below)
        # ncu scales `%/Kbyte` as if the prefix stood above the bar.
        factor, per = (factor * 1e9 / scale, "s") if per == "ns" else (factor * scale, per)
        name = f"{name}/{per}"
    return factor, _RENAMED.get(name, name)


def in_base_units(value: float, unit: str) -> float:
    factor = base_unit(unit)[0]
    # Rounded, so that 2.33 Mbyte is a whole number.
    return value if factor == 1 else float(f"{value * factor:.15g}")
