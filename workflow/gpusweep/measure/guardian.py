"""Find and stop all that a measurement started, even after its own job was killed.

Every process of a measurement inherits a mark in its environment. Run as a program, this waits
for its standard input to close, as it does when the job dies, and then kills what is marked.
It holds the job's locks until then, so the next measurement finds the GPU free.
"""

import os
import signal
import sys
import time
from contextlib import suppress

MARK = "GPUSWEEP_MEASUREMENT"


def environment(pid: int) -> dict[str, str]:
    try:
        with open(f"/proc/{pid}/environ", errors="replace") as file:  # noqa: PTH123
            return dict(entry.partition("=")[::2] for entry in file.read().split("\0"))
    except OSError:
        return {}


def marked(mark: str) -> list[int]:
    """The processes with this mark, or with one that adds parts to it."""
    pids = (int(entry.name) for entry in os.scandir("/proc") if entry.name.isdigit())
    marks = ((pid, environment(pid).get(MARK)) for pid in pids)
    return [pid for pid, own in marks if own and f"{own}-".startswith(f"{mark}-")]


def kill(mark: str) -> None:
    deadline = time.monotonic() + 30  # A process can take seconds to let go of a GPU.
    while (pids := marked(mark)) and time.monotonic() < deadline:
        for pid in pids:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.02)


if __name__ == "__main__":
    os.write(1, b"ready")
    sys.stdin.buffer.read()
    kill(sys.argv[1])
