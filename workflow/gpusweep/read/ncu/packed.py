"""A capture's tables in one zip file. It holds nothing of the machine, as the tables do not."""

import zipfile
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from gpusweep.errors import UserError
from gpusweep.files import atomic
from gpusweep.read.ncu.rows import schema_of
from gpusweep.store.tables.schema import Table

_VERSION = "gpusweep-ncu-version"  # The first member, so that its name marks the file.


def recognise(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(64)
    return start.startswith(b"PK") and _VERSION.encode() in start


def write(path: Path, tables: Mapping[Table, pa.Table], tool_version: str | None) -> None:
    with atomic(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_VERSION), tool_version or "")
        for table, data in tables.items():
            sink = pa.BufferOutputStream()
            pq.write_table(data, sink, compression="zstd", compression_level=15)
            # Parquet leaves its metadata plain, which is a third of a small table.
            member, content = zipfile.ZipInfo(f"{table.name}.parquet"), sink.getvalue().to_pybytes()
            archive.writestr(member, content, zipfile.ZIP_DEFLATED)


def _member(path: Path, name: str) -> bytes:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.read(name)
    except (zipfile.BadZipFile, zlib.error, KeyError):
        raise UserError(f"{path} is cut short or damaged. Copy it again.") from None


def version(path: Path) -> str | None:
    return _member(path, _VERSION).decode() or None


def read(path: Path, wanted: Iterable[Table]) -> dict[Table, pa.Table]:
    found = {}
    for table in wanted:
        member = pa.BufferReader(_member(path, f"{table.name}.parquet"))
        data = pq.ParquetFile(member).read(use_threads=False)  # See `store.native_file`.
        found[table] = data.select([n for n in schema_of(table).names if n in data.column_names])
    return found
