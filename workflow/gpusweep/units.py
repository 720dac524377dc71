"""Numbers and names as people read them. A missing value reads "unknown", never 0."""

import math
from collections.abc import Sequence
from typing import Any

UNKNOWN = "unknown"


def known(value: Any) -> bool:
    """False for None, NaN and pandas' NA."""
    try:
        return not math.isnan(value)
    except TypeError:
        return False


def significant(value: float, digits: int = 3) -> str:
    if value == 0 or math.isinf(value):
        return f"{value:g}"
    decimals = digits - 1 - math.floor(math.log10(abs(value)))
    return f"{value:,.{max(decimals, 0)}f}"


def _scaled(value: Any, step: int, names: Sequence[str]) -> str:
    if not known(value):
        return UNKNOWN
    value, index = float(value), 0
    while abs(value) >= step - 0.5 and index < len(names) - 1:
        value, index = value / step, index + 1
    number = f"{value:.0f}" if index == 0 and value.is_integer() else significant(value)
    return f"{number} {names[index]}"


def duration(ns: Any) -> str:
    return _scaled(ns, 1000, ("ns", "µs", "ms", "s"))


def size(count: Any) -> str:
    return _scaled(count, 1024, ("B", "KiB", "MiB", "GiB", "TiB"))


def rate(per_second: Any, unit: str = "B") -> str:
    return _scaled(per_second, 1000, [f"{prefix}{unit}/s" for prefix in ("", *"kMGTP")])


def change(fraction: float | None) -> str:
    """A relative change. With few, noisy blocks one can run to many digits that say nothing."""
    if fraction is not None and 0 < fraction < 0.0005:
        return "under 0.1%"
    return "over 1,000%" if (fraction or 0) > 10 else percent(fraction, 1)


def percent(fraction: Any, decimals: int = 0) -> str:
    return f"{fraction:.{decimals}%}" if known(fraction) else UNKNOWN


def ratio(value: Any) -> str:
    return f"{significant(value)}×" if known(value) else UNKNOWN


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def shorten(text: str, width: int = 70) -> str:
    """One printable line of at most this width."""
    text = "".join(each if each.isprintable() else " " for each in text)
    return text if len(text) <= width else f"{text[: width - 1]}…"
