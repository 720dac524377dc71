"""Numbers as any locale writes them: 1,234.5 and 1.234,5 and 1 234,5 and 1'234.5."""

import argparse
import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from gpusweep.errors import UserError

Mark = Literal["point", "comma"]
MARKS: tuple[Mark, Mark] = ("point", "comma")
# Spaces of several widths (French, SI), apostrophes (Swiss) and underscores only ever group.
_GROUPERS = " \u00a0\u202f\u2009'’_"


def _pattern(decimal: str, grouper: str) -> re.Pattern[str]:
    # Groups hold three digits, or two before the last in India. No first group starts with 0.
    grouped = rf"[1-9]\d{{0,2}}(?P<g>[{grouper}{_GROUPERS}])(?:(?:\d{{3}}(?P=g))*|(?:\d\d(?P=g))*)"
    return re.compile(
        rf"(?P<sign>[-+−]?)(?=[{decimal}]?\d)(?P<whole>{grouped}\d{{3}}|\d*)"
        rf"(?:[{decimal}](?P<fraction>\d*))?(?P<exponent>[eE][-+]?\d+)?",
        re.ASCII,
    )


_PATTERNS = {"point": _pattern(".", ","), "comma": _pattern(",", ".")}


def add_decimal_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--decimal",
        choices=MARKS,
        help="a CSV's decimal mark, for when its numbers can be read both ways (1.234)",
    )


def parse(text: str, mark: Mark) -> float | None:
    """The finite number that `text` spells with this decimal mark, or None."""
    match = _PATTERNS[mark].fullmatch(text.strip())
    if not match or (match["g"] and match["exponent"]):
        return None
    whole = match["whole"].replace(match["g"], "") if match["g"] else match["whole"]
    value = float(f"{whole or 0}.{match['fraction'] or 0}{match['exponent'] or ''}")
    if math.isinf(value):
        return None
    return -value if match["sign"] in ("-", "−") else value


def possible_marks(text: str) -> list[Mark]:
    return [mark for mark in MARKS if parse(text, mark) is not None]


def decimal_mark(cells: Iterable[tuple[int, str]], path: Path, decimal: Mark | None = None) -> Mark:
    """Work out a file's decimal mark from its (line, text) cells, or check the one given.

    A cell such as 1,5 or 1,234,567 can be read only one way, and settles it for the whole file.
    """
    proof: dict[Mark, str] = {}
    doubt = None
    seen = set()
    for line, text in cells:
        if text in seen or not ("." in text or "," in text):
            continue
        seen.add(text)
        readable = possible_marks(text)
        if len(readable) == 1:
            proof.setdefault(readable[0], f'"{text}" on line {line}')
        elif readable and not doubt:
            doubt = line, text
    if len(proof) == 2:
        raise UserError(
            f"{path} mixes decimal marks: {proof['point']} needs a point, and {proof['comma']} "
            "a comma. A spreadsheet may have changed some cells. Export the file again."
        )
    for mark, cell in proof.items():
        if decimal not in (None, mark):
            raise UserError(
                f"{path}: {cell} cannot be read with --decimal {decimal}. Leave that flag out."
            )
        return mark
    if doubt and not decimal:
        line, text = doubt
        raise UserError(
            f'{path}:{line}: "{text}" is {parse(text, "point"):g} with a decimal point and '
            f"{parse(text, 'comma'):g} with a decimal comma, and no other number in the file "
            "tells which. Add --decimal point or --decimal comma."
        )
    return decimal or "point"
