"""Copy an export by allow-list, so that it is safe to ship and reads to the same tables."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pyarrow as pa

from gpusweep.files import atomic
from gpusweep.read.nsys import sources
from gpusweep.read.nsys.calls import OTHER_APIS, RUNTIME
from gpusweep.read.nsys.database import Database, open_database, quoted
from gpusweep.read.nsys.host import traced_threads
from gpusweep.read.nsys.text import Text

_NUMERIC = {"INTEGER", "INT", "REAL", "NUMERIC"}
_IDENTIFYING_NUMBERS = {"luid"}
# A string that serves two purposes gets the last of these that applies.
_CLEANERS = ("own", "system", "file")
_RELEASE_ONLY = "name LIKE 'EXPORT_PRODUCT_%' OR name LIKE 'EXPORT_SCHEMA_VERSION%'"


def scrub(sqlite_in: Path, sqlite_out: Path) -> None:
    """Keep the tables that gpusweep reads: their numbers, and their text once it is cleaned.

    The environment, host name, folders, command line, program output, other processes, GPU
    identifiers and unused strings are left behind. The copy is a new file, with no free pages.
    """
    with (
        open_database(sqlite_in) as source,
        atomic(sqlite_out) as partial,
        closing(sqlite3.connect(f"file:{quote(os.fsencode(partial))}", uri=True)) as copy,
    ):
        copy.execute("PRAGMA journal_mode = OFF")
        copy.execute("PRAGMA page_size = 1024")  # Most tables are tiny, and each takes a page.
        copy.execute("ATTACH ? AS source", [source.uri])
        text = Text(source)
        threads = traced_threads(source, [RUNTIME, *OTHER_APIS])
        pids = ", ".join(str(pid) for pid in {pid for pid, _ in threads})
        kept_rows = {
            "PROCESSES": f"pid IN ({pids})",
            "ThreadNames": f"globalTid >> 24 & 0xFFFFFF IN ({pids})",
        }
        for table in source.tables:
            if table in sources.READ:
                values = _safe_values(source, copy, text, table)
                _copy(source, copy, table, values, kept_rows.get(table, "1"))
            elif table in sources.EXPORT_METADATA:
                _copy(source, copy, table, "*", _RELEASE_ONLY)
            elif table.startswith("ENUM_"):
                _copy(source, copy, table, "*", "1")
        _copy(source, copy, "StringIds", "*", "0")
        copy.executemany("INSERT INTO main.StringIds VALUES (?, ?)", _strings(source, copy, text))
        copy.commit()


def _copy(source: Database, copy: sqlite3.Connection, table: str, values: str, rows: str) -> None:
    ((create,),) = source.query("SELECT sql FROM sqlite_master WHERE name = ?", table)
    copy.execute(create)
    name = quoted(table)
    copy.execute(f"INSERT INTO main.{name} SELECT {values} FROM source.{name} WHERE {rows}")


def _safe_values(source: Database, copy: sqlite3.Connection, text: Text, table: str) -> str:
    """SQL for each column: itself, its cleaned text, or a blank."""
    values = []
    described = 'SELECT name, upper(type), "notnull" FROM pragma_table_info(?)'
    for column, kind, required in source.query(described, table):
        if kind in _NUMERIC:
            values.append("0" if column in _IDENTIFYING_NUMBERS else quoted(column))
        elif cleaner := sources.READ[table].get(column):
            as_bytes, function = f"CAST({column} AS BLOB)", f"clean_{table}_{column}"
            raw = [value for (value,) in source.query(f"SELECT DISTINCT {as_bytes} FROM {table}")]
            clean = text.inline(pa.array(raw, pa.large_binary()), getattr(text, cleaner))
            copy.create_function(function, 1, dict(zip(raw, clean.to_pylist(), strict=True)).get)
            values.append(f"{function}({as_bytes})")
        else:
            values.append("''" if required else "NULL")
    return ", ".join(values)


def _strings(source: Database, copy: sqlite3.Connection, text: Text) -> list[tuple[int, str]]:
    """The strings that the copied rows refer to."""
    found: dict[int, str | None] = {}
    for cleaner in _CLEANERS:
        used = [
            number
            for table, columns in sources.READ.items()
            for column, kind in source.columns(table).items()
            if columns.get(column) == cleaner and kind.upper() in _NUMERIC
            for (number,) in copy.execute(f"SELECT DISTINCT {column} FROM main.{table}")
            if number is not None
        ]
        cleaned = text.lookup(np.array(used, np.int64), getattr(text, cleaner))
        found.update(zip(used, cleaned.to_pylist(), strict=True))
    return [(number, value) for number, value in sorted(found.items()) if value is not None]
