"""The real traces, and edited copies of them for what no real trace here holds."""

import csv
import shutil
import sqlite3
from contextlib import closing

from conftest import OWN, PUBLIC


def listed(path):
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))


def truth(suffixes):
    """The rows of TRUTH.tsv, of the project's own captures and of the public ones if present."""
    paths = [path for path in (OWN / "TRUTH.tsv", PUBLIC / "TRUTH.tsv") if path.exists()]
    return [row for path in paths for row in listed(path) if row["file"].endswith(suffixes)]


EXPECTED, PAIRS = listed(OWN / "EXPECTED.tsv"), listed(OWN / "PAIRS.tsv")


def edited(source, folder, script, name="edited.sqlite"):
    path = folder / name
    shutil.copyfile(source, path)
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)
    return path


def query(path, sql):
    with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as database:
        return database.execute(sql).fetchall()


# For threads.sqlite: every kind of range, around the launches of the main thread.
MAIN_THREAD = "(SELECT globalTid FROM NVTX_EVENTS WHERE text = 'step')"
ODD_RANGES = f"""
    INSERT INTO NVTX_EVENTS
        (start, end, eventType, text, globalTid, endGlobalTid, domainId, category)
    VALUES
        (16000000, NULL, 75, 'solver', {MAIN_THREAD}, NULL, 3, NULL),
        (16000001, NULL, 33, 'io', {MAIN_THREAD}, NULL, 3, 7),
        (16000002, NULL, 39, 'conductor', {MAIN_THREAD}, NULL, 0, NULL),
        (16400000, 16700000, 59, 'inner', {MAIN_THREAD}, NULL, 3, 7),
        (16500000, 16650000, 59, 'step', {MAIN_THREAD}, NULL, 0, 7),
        (16600000, 16610000, 59, 'within a call', {MAIN_THREAD}, NULL, 0, NULL),
        (16600000, 19500000, 60, 'cuts a call', {MAIN_THREAD}, NULL, 0, NULL),
        (16300000, 23000000, 60, 'handed on', {MAIN_THREAD}, {MAIN_THREAD} + 38, 0, NULL),
        (19250000, NULL, 59, 'never closed', {MAIN_THREAD}, NULL, 0, NULL);
"""
