"""`gpusweep bundle [RESULTS] -o ZIP`: results that someone else can open and rerun."""

import argparse
from pathlib import Path

from gpusweep import units
from gpusweep.cli import Result, add_results_argument, warn


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_results_argument(parser)
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="ZIP", help="the file to write"
    )
    parser.add_argument("--with-inputs", action="store_true", help="add the declared input data")
    parser.add_argument(
        "--with-captures",
        action="store_true",
        help="add Nsight's own files, which can hold secrets",
    )
    parser.epilog = "Nothing is uploaded."


def run(args: argparse.Namespace) -> Result:
    from gpusweep.share import bundle

    contents = bundle.write(args.results, args.output, args.with_inputs, args.with_captures)
    for warning in contents.warnings:
        warn(warning)
    size = args.output.stat().st_size
    lines = [
        f"Wrote {args.output}: {units.counted(len(contents.names), 'file')}, {units.size(size)}."
    ]
    if contents.left_out:
        count = units.counted(len(contents.left_out), "input file")
        lines.append(f"Left out {count}, which only measuring needs. --with-inputs adds them.")
    data = {"files": contents.names, "left_out": contents.left_out, "warnings": contents.warnings}
    return Result({"bundle": args.output, "bytes": size, **data}, "\n".join(lines))
